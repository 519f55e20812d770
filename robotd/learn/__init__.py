"""Features, predictors, controllers and the tick: arrays in, arrays out, no I/O."""
