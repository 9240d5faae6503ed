"""The commands that change a saved model's topics."""

from argparse import Namespace

from keras_llda.cli import printing
from keras_llda.cli.inputs import load_model
from keras_llda.common.errors import InputError
from keras_llda.common.folders import reserved
from keras_llda.saving.folder import check_output, read_description


def rename(arguments: Namespace) -> None:
    if bool(arguments.topics) == arguments.undo:
        raise InputError("Give topics and --to NAME, or --undo alone.")
    names = dict.fromkeys(arguments.topics, arguments.to)
    with reserved(arguments.folder):
        old = read_description(arguments.folder).topics
        new = old.before_renaming() if arguments.undo else old.renamed(names)
        check_output(arguments.folder)
        model = load_model(arguments.folder)
        model = model.undo_rename() if arguments.undo else model.rename(names)
        model.save(arguments.folder)
    printing.print_topics(new.records())
    if (fewer := len(old.merged_names) - len(new.merged_names)) > 0:
        print(f"\nMerged {fewer + 1} topics into {arguments.to!r}. rename --undo parts them again.")
