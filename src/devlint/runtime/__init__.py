"""Internal. Runs the user's code in the simulation, and turns its failures into findings."""
