//! The simulation, and the commands that show it.

mod commands;
mod simulator;
