import pytest

from tests.docs.examples import ExampleError, run_page


def example(code, output, title="Output"):
    return f'```python\n{code}\n```\n\n```text title="{title}"\n{output}```\n'


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.delenv("WRITE_OUTPUTS", raising=False)
    return tmp_path / "page.md"


def test_an_output_may_differ_in_numbers_top_words_and_remarks(page):
    markdown = example("print('space 0.91 moon star (best)')", "space 0.89 star comet\n")
    page.write_text(markdown)
    run_page(page, {})
    assert page.read_text() == markdown


@pytest.mark.parametrize(
    "shown", ["", "topic\n", "name\nspace 1\n", "topic\nsport 1\n", "topic\nspace 1\nsport 2\n"]
)
def test_an_output_in_other_words_fails(page, shown):
    page.write_text(example("print('topic\\nspace 1')", shown))
    with pytest.raises(ExampleError, match=r"line 1: .*It now prints"):
        run_page(page, {})


def test_an_output_that_varies_must_keep_its_first_line(page):
    code, title = "print('topic\\nspace')", "Output, which varies"
    page.write_text(example(code, "topic\nsport\n", title))
    run_page(page, {})
    page.write_text(example(code, "name\nspace\n", title))
    with pytest.raises(ExampleError, match="It now prints"):
        run_page(page, {})


def test_outputs_are_written_on_request(page, monkeypatch):
    monkeypatch.setenv("WRITE_OUTPUTS", "1")
    page.write_text(example("print('a\\nb')", "") + example("print('c')", "old\n"))
    run_page(page, {})
    assert page.read_text() == example("print('a\\nb')", "a\nb\n") + example("print('c')", "c\n")
