"""The copy-distance study: task, models, training and analysis. Only this package uses PyTorch."""
