rule tune:
    """Score one model's candidate settings within one fold's training part."""
    input:
        upstream("tune"),
        data=layout.data,
    output:
        trials=layout.trials,
        stamp=layout.stamp("tune"),
    log:
        layout.log("tune"),
    threads: threads_for
    resources:
        **needs("tune"),
    shell:
        step("tune")


rule train:
    """Fit one model on one fold from one initialisation."""
    input:
        upstream("train"),
        train=layout.train_rows,
        validation=layout.validation_rows,
        test=layout.test_rows,
    output:
        metrics=layout.metrics,
        predictions=layout.predictions,
        history=layout.history,
        manifest=layout.manifest,
        weights=layout.weights,
        stamp=layout.stamp("train"),
    log:
        layout.log("train"),
    threads: threads_for
    resources:
        **needs("train"),
    shell:
        step("train")


rule curve:
    """Fit one model on ever more of one fold's rows."""
    input:
        upstream("curve"),
    output:
        predictions=layout.curve_predictions,
        stamp=layout.stamp("curve"),
    log:
        layout.log("curve"),
    resources:
        **needs("curve"),
    shell:
        step("curve")


rule runs:
    input:
        files(jobs.each("train"), "metrics"),
