"""One module for each engine, which imports that engine alone and has `load(job, ...) -> Run`."""
