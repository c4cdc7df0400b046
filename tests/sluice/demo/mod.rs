//! The simulation, and the commands that show it.

mod simulator;
