"""The forwarder, which keeps Prometheus Alertmanager's alerts equal to the cases' statuses."""
