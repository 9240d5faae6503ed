"""Real text that every Python has: the standard library's docstrings, grouped by module."""

import ast
import sysconfig
import warnings
from pathlib import Path

import pandas as pd

# The subjects follow the chapters of Python's library reference.
_SUBJECTS = {
    "concurrency": "asyncio concurrent multiprocessing queue sched subprocess threading",
    "files": "bz2 filecmp fileinput fnmatch glob gzip lzma pathlib posixpath ntpath shutil "
    "tarfile tempfile zipfile",
    "internet": "email ftplib http imaplib ipaddress mailbox poplib smtplib socketserver urllib "
    "wsgiref xmlrpc",
    "numbers": "_pydecimal fractions numbers random statistics",
    "testing": "bdb doctest pdb profile pstats timeit trace unittest",
    "imports": "importlib modulefinder pkgutil runpy zipimport",
    "markup": "html xml",
}
_FEWEST_DOCSTRINGS = 4
_DOCUMENTED = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def read_docstrings() -> pd.DataFrame:
    """Returns the columns `module`, `subject` and `summary`, the first line of a docstring."""
    library = Path(sysconfig.get_path("stdlib"))
    rows = []
    for subject, packages in _SUBJECTS.items():
        for package in packages.split():
            paths = [*library.glob(f"{package}.py"), *library.glob(f"{package}/**/*.py")]
            for path in sorted(paths):
                parts = path.relative_to(library).with_suffix("").parts
                summaries = [] if "test" in parts else _summaries(path)
                if len(summaries) >= _FEWEST_DOCSTRINGS:
                    module = ".".join(parts).removesuffix(".__init__")
                    rows += [(module, subject, summary) for summary in summaries]
    return pd.DataFrame(rows, columns=["module", "subject", "summary"])


def _summaries(path: Path) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(ast.parse(path.read_bytes()))
    docstrings = (ast.get_docstring(node) for node in nodes if isinstance(node, _DOCUMENTED))
    lines = (docstring.split("\n")[0] for docstring in docstrings if docstring)
    return list(dict.fromkeys(line for line in lines if len(line.split()) >= 3))
