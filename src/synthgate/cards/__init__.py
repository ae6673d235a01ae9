"""What users declare: dataset cards, synthesizer cards and the workspace's settings."""
