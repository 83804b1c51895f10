rule stream:
    """Test, then train, one model on one stream from one seed."""
    input:
        **declared("stream", "files"),
        due=if_due("stream"),
    output:
        result=layout.stream_result,
        stamp=layout.stamp("stream"),
    log:
        layout.log("stream"),
    conda:
        ENVIRONMENT
    resources:
        **needs("stream"),
    shell:
        step("stream")


rule streams:
    """Every stream run in one tree, with the ranking, verdicts and learning curves."""
    input:
        **declared("streams", "stream_result"),
        due=if_due("streams"),
    output:
        **optional("streams", "stream_tree"),
        runs=layout.stream_runs,
        curves=layout.stream_curves,
        comparisons=layout.stream_comparisons,
        table=layout.stream_table,
        stamp=layout.stamp("streams"),
    log:
        layout.log("streams"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        step("streams")
