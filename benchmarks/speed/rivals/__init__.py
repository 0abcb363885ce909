"""Other ways to build the worker, and the floor. Each is a program that takes the worker's flags.

They use the product's own encoder, networks and JSON writer, and publish the same predictions. They
are spared the alerts, the schedule of silence checks, the metrics and the outbox.
"""
