"""Trains the networks that ship with the plugin. The only part of the project that uses torch."""

import torch

# Crops are made where they are used, so that a GPU never waits for them.
torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
torch.set_float32_matmul_precision("high")
torch.set_flush_denormal(True)
torch.backends.cudnn.benchmark = True
