"""What a sweep's runs show: scores, ranks and verdicts."""
