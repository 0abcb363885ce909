"""The checks that `forecase doctor` runs before a worker starts."""
