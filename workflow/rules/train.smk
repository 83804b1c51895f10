rule tune:
    """Score one model's candidate settings within one fold's training part."""
    input:
        **declared("tune", "files", "hybrid_trials"),
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("tune"),
    output:
        trials=layout.trials,
        stamp=layout.stamp("tune"),
    log:
        layout.log("tune"),
    conda:
        ENVIRONMENT
    threads: threads_for
    resources:
        **needs("tune"),
    shell:
        step("tune")


rule train:
    """Fit one model on one fold from one initialisation."""
    input:
        **declared("train", "files", "dataset", "trials", "hybrid_trials"),
        train=ancient(layout.train_rows),
        validation=ancient(layout.validation_rows),
        test=ancient(layout.test_rows),
        preprocessor=ancient(layout.preprocessor),
        seeds=ancient(layout.seeds),
        profile=ancient(layout.profile),
        due=if_due("train"),
    output:
        manifest=layout.manifest,
        weights=layout.weights,
        predictions=layout.predictions,
        history=layout.history,
        metrics=layout.metrics,
        stamp=layout.stamp("train"),
    log:
        layout.log("train"),
    conda:
        ENVIRONMENT
    threads: threads_for
    resources:
        **needs("train"),
    shell:
        step("train")


rule curve:
    """Fit one model on each of the smaller training sets of one fold."""
    input:
        **declared("curve", "files", "trials", "hybrid_trials"),
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("curve"),
    output:
        predictions=layout.curve_predictions,
        stamp=layout.stamp("curve"),
    log:
        layout.log("curve"),
    conda:
        ENVIRONMENT
    threads: threads_for
    resources:
        **needs("curve"),
    shell:
        step("curve")


rule final:
    """Tune and fit one model on all rows of one dataset, for use on new rows."""
    input:
        **declared("final", "files", "hybrid_trials"),
        data=ancient(layout.data),
        profile=ancient(layout.profile),
        due=if_due("final"),
    output:
        manifest=layout.final_manifest,
        weights=layout.final_weights,
        stamp=layout.stamp("final"),
    log:
        layout.log("final"),
    conda:
        ENVIRONMENT
    threads: threads_for
    resources:
        **needs("final"),
    shell:
        step("final")


rule runs:
    input:
        session.target("train"),
