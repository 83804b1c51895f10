from numba.core.caching import IndexDataCacheFile

from qverdict.steps.process import share_kernel_cache


def test_two_jobs_that_compile_at_once_each_load_their_own_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(IndexDataCacheFile, "save", IndexDataCacheFile.save)  # Undone afterwards.
    share_kernel_cache()
    first, second = (IndexDataCacheFile(str(tmp_path), "kernel", 0) for _ in range(2))
    save_data = first._save_data

    def overtaken(name, data):
        """The other job saves while this one is in the middle of saving."""
        with monkeypatch.context() as patch:
            patch.setattr(second, "_load_index", dict)
            second.save("float64", "double code")
        save_data(name, data)

    first._save_data = overtaken
    first.save("float32", "single code")
    assert (second.load("float32"), second.load("float64")) == ("single code", "double code")
