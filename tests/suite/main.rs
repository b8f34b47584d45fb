//! Every integration test, in one binary. They need the LLVMs that `scripts/setup.sh --tests` installs.

mod bad_input;
mod bench;
mod bisect;
mod cases;
mod diff;
mod doctor;
mod failure_views;
mod flow_commands;
mod flow_stock;
mod graph_views;
mod harness;
mod matrix_view;
mod recall;
mod reduce;
mod reduce_source;
mod run;
mod shipping;
mod source;
mod stock;
mod terminal;
mod toolchains;
mod trace;
mod triage;
mod versus;
mod workbench;
mod workers;
