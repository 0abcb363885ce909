"""The monitor, which takes events and case states to predictions and alerts with no I/O."""
