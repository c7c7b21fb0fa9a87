"""Jobs, storage and permissions around the engine: builds, checks, tasksets and runs."""
