from types import SimpleNamespace

import snakemake.common
import snakemake.rules

from qverdict.launch import overhead


def test_a_snakemake_without_the_names_is_left_as_it_is(monkeypatch):
    monkeypatch.delattr(snakemake.common, "get_function_params")
    monkeypatch.setattr(overhead, "_remember_parameters", overhead._remember_parameters.__wrapped__)
    overhead.plan_lightly(SimpleNamespace(workflow=None))
    overhead.end_promptly(scheduler := SimpleNamespace())
    assert not hasattr(snakemake.common, "get_function_params")
    assert not vars(scheduler)


def test_remembered_parameters_are_those_that_snakemake_finds(monkeypatch):
    class Resource:
        def evaluate(self, wildcards, attempt): ...

    def renamed():
        return lambda *_: None

    theirs, told = snakemake.common.get_function_params, renamed()
    snakemake.common.overwrite_function_params(told, ["input"])
    for module in (snakemake.common, snakemake.rules):
        monkeypatch.setattr(module, "get_function_params", theirs)
    overhead._remember_parameters.__wrapped__()
    for function in [Resource().evaluate, Resource.evaluate, renamed(), told] * 2:
        assert list(snakemake.rules.get_function_params(function)) == list(theirs(function))
