"""`qverdict datasets`: what `bundled` accepts."""

from collections.abc import Iterator

from qverdict.config.streams import BUNDLED
from qverdict.data import bundled_names, load_dataset
from qverdict.data.labels import TASKS
from qverdict.errors import InputError, suggestion


def bundled_lines(word: str) -> Iterator[str]:
    """Lines come one by one, as each set is read to count it."""
    names = [name for name in bundled_names() if word.casefold() in name.casefold()]
    streams = {task: [n for n in every if word.casefold() in n] for task, every in BUNDLED.items()}
    if not names and not any(streams.values()):
        raise InputError(f'No bundled name has "{word}". {suggestion(word, bundled_names())}')
    width = max(map(len, [*names, "bundled"]))
    if names:
        yield f"{'bundled':{width}}      rows  features  positives  task"
    for task in TASKS:
        for name in (name for name in bundled_names(task) if name in names):
            facts = load_dataset(name, bundled=name).profile
            positives = f"{facts['n_positives']:,}" if task == "binary" else "-"
            classes = f" ({len(facts['classes'])})" if task == "multiclass" else ""
            sizes = f"{facts['n_samples']:10,}{facts['n_features']:10,}{positives:>11}"
            yield f"{name:{width}}{sizes}  {task}{classes}"
    for task, found in streams.items():
        if found:
            yield f"Streams for {task}: {', '.join(found)}"
