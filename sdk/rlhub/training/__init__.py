"""From a release to training: a mock trainer, and the configuration of a real one."""
