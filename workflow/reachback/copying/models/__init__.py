"""One module per model, each with a `Model` class; `study.copy_models` registers them."""
