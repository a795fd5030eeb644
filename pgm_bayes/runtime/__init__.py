"""What every layer needs in order to run: compiling, threads, progress and safe writes."""
