//! Where the command line asks the workbench to open: a function, a step and a view.

use std::sync::Arc;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use super::job::Job;
use super::keymap::Command;
use super::state::{Place, State};
use super::views::VIEWS;
use crate::trace::{Point, Selector, Stage, Trace};
use crate::worker::Cancel;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Where the workbench opens")]
pub struct Start {
    /// On this function
    #[arg(long, value_name = "F")]
    pub function: Option<String>,
    /// After this step: an index, PASS, PASS:N, PASS:last or a stage; or before:…
    #[arg(long, value_name = "S")]
    pub step: Option<Selector>,
    /// In this view
    #[arg(long, value_parser = PossibleValuesParser::new(VIEWS.iter().map(|view| view.name.to_lowercase())))]
    pub view: Option<String>,
}

/// A start whose place the compile has yet to reach.
#[derive(Default)]
pub struct Starting {
    job: Job<Result<Place>>,
    view: Option<Command>,
}

fn locate(start: &Start, trace: &Trace, cancel: &Cancel) -> Result<Place> {
    let (function, first) = (start.function.as_deref(), Selector::stage(Stage::Ir));
    let point = trace.locate(start.step.as_ref().unwrap_or(&first), function, cancel)?;
    trace.wait_for(cancel, |index| {
        let is_known = !index.functions.is_empty() || index.ending.is_some();
        is_known.then_some(())
    })?;
    let index = trace.index();
    function.map_or(Ok(()), |name| index.check_function(name))?;
    let last = match point {
        _ if start.step.is_none() => None,
        Point::Input => None,
        Point::After(step) => Some(step.index()),
        Point::Before(step) => step.index().checked_sub(1),
    };
    let steps = index.numbered_steps().filter(|(id, step)| {
        Some(id.index()) <= last && function.is_none_or(|name| step.concerns(name))
    });
    Ok(Place {
        function: function.map(Arc::from),
        step: steps.map(|(id, _)| id).next_back(),
        file: None,
    })
}

impl Starting {
    pub fn new(start: Start, state: &mut State) -> Starting {
        let named = |name: &String| VIEWS.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let view = start.view.as_ref().and_then(named).map(|view| view.command);
        if state.vacant || start.function.is_none() && start.step.is_none() {
            view.into_iter().for_each(|view| state.reveal(view));
            return Starting::default();
        }
        let trace = state.trace.clone();
        Starting {
            job: (state.jobs).start(move |cancel, give| give(locate(&start, &trace, cancel))),
            view,
        }
    }

    /// True if the screen is out of date.
    pub fn update(&mut self, state: &mut State) -> bool {
        match self.job.poll() {
            Some(Ok(place)) => {
                state.refresh();
                state.jump(place, None);
                state.reveal(self.view.unwrap_or(Command::ShowCode));
            }
            Some(Err(error)) => state.say(format!("{error:#}")),
            None => return false,
        }
        true
    }
}
