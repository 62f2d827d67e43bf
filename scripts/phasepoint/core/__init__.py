"""What the stages share: data types, file formats, the estimator and errors."""
