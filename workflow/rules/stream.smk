rule stream:
    """Test, then train, one model on one stream from one seed."""
    output:
        result=layout.stream_result,
        stamp=layout.stamp("stream"),
    log:
        layout.log("stream"),
    resources:
        **needs("stream"),
    shell:
        step("stream")


rule streams:
    """Every stream run in one tree, with the ranking and the learning curves."""
    input:
        upstream("streams"),
    output:
        f"{layout.streams}/{study.streams.task}/summary.json" if study.streams else [],
        runs=layout.stream_runs,
        curves=layout.stream_curves,
        comparisons=layout.stream_comparisons,
        table=layout.stream_table,
        stamp=layout.stamp("streams"),
    log:
        layout.log("streams"),
    localrule: True
    shell:
        step("streams")
