rule dataset:
    """Read and check one source."""
    output:
        data=layout.data,
        profile=layout.profile,
        stamp=layout.stamp("dataset"),
    log:
        layout.log("dataset"),
    resources:
        **needs("dataset"),
    shell:
        step("dataset")


rule split:
    """Choose one fold's training, validation and test rows."""
    input:
        data=layout.data,
    output:
        indices=layout.indices,
        stamp=layout.stamp("split"),
    log:
        layout.log("split"),
    resources:
        **needs("split"),
    shell:
        step("split")


rule fold:
    """Impute, scale and oversample one fold, from its training part alone."""
    input:
        data=layout.data,
        indices=layout.indices,
    output:
        train=layout.train_rows,
        validation=layout.validation_rows,
        test=layout.test_rows,
        preprocessor=layout.preprocessor,
        seeds=layout.seeds,
        stamp=layout.stamp("fold"),
    log:
        layout.log("fold"),
    resources:
        **needs("fold"),
    shell:
        step("fold")


rule plan:
    """Say what the study will do and what it can show. Trains nothing."""
    output:
        table=layout.plan,
        text=layout.plan_text,
        stamp=layout.stamp("plan"),
    log:
        layout.log("plan"),
    localrule: True
    shell:
        step("plan")


rule datasets:
    input:
        files(jobs.each("dataset"), "data"),


rule indices:
    input:
        files(jobs.each("split"), "indices"),


rule folds:
    input:
        files(jobs.each("fold"), "train_rows"),
