"""The neural networks, their ensemble, and inference on a CPU or a GPU."""
