//! What the main pane can show. A view is a file here and a row of [`VIEWS`]; its keys are rows of
//! the keymap.

mod bisect;
mod cfg;
mod chart;
mod code;
mod diff;
mod diff_pane;
mod divergence;
mod doctor;
mod failure;
mod lines;
mod matrix;
mod names;
mod notes;
mod page;
mod phis;
mod reader;
mod reduce;
mod resources;
mod run;
mod sheet;
mod source_problems;
mod versus;

use crossterm::event::MouseEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::keymap::Command;
use super::state::State;

/// The views, in the order of their tabs; the first is the one to come back to.
pub const VIEWS: &[Entry] = &[
    Entry::of::<code::Code>("Code", Command::ShowCode, Frame::Step),
    Entry::of::<diff::Diff>("Diff", Command::ShowDiff, Frame::Step),
    Entry::of::<failure::Triage>("Failure", Command::ShowFailure, Frame::Whole),
    Entry::of::<bisect::Bisect>("Bisect", Command::ShowBisect, Frame::Whole),
    Entry::of::<reduce::Reduce>("Reduce", Command::ShowReduce, Frame::Whole),
    Entry::of::<matrix::Matrix>("Matrix", Command::ShowMatrix, Frame::Whole),
    Entry::of::<versus::Summary>("Versus", Command::ShowSummary, Frame::Whole),
    Entry::of::<versus::Passes>("Parting", Command::ShowPasses, Frame::Whole),
    Entry::of::<notes::Notes>("Notes", Command::ShowNotes, Frame::Whole),
    Entry::of::<cfg::Cfg>("CFG", Command::ShowCfg, Frame::Step),
    Entry::of::<phis::Phis>("PHIs", Command::ShowPhis, Frame::Step),
    Entry::of::<lines::Lines>("Lines", Command::ShowLines, Frame::Step),
    Entry::of::<resources::Registers>("Regs", Command::ShowRegisters, Frame::Step),
    Entry::of::<chart::Chart>("Chart", Command::ShowChart, Frame::Step),
    Entry::of::<run::Run>("Run", Command::ShowRun, Frame::Step),
    Entry::of::<doctor::Doctor>("Doctor", Command::ShowDoctor, Frame::Whole),
];

pub struct Entry {
    /// On its tab, and in the keymap's sections.
    pub name: &'static str,
    /// The command that shows it.
    pub command: Command,
    pub frame: Frame,
    pub open: fn() -> Open,
}

/// What is drawn round a view.
#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    /// It shows one function at one step: the lists stand beside it, and the step's name above.
    Step,
    /// It has the whole width.
    Whole,
}

impl Entry {
    const fn of<V: View + Default + 'static>(
        name: &'static str,
        command: Command,
        frame: Frame,
    ) -> Entry {
        Entry {
            name,
            command,
            frame,
            open: || Box::<V>::default(),
        }
    }
}

pub type Open = Box<dyn View>;

/// A view lives as long as the workbench, through changes of function, step and variant.
pub trait View {
    /// Runs before [`View::update`], shown or not, for a job that goes on while the user looks
    /// elsewhere. True if the screen is out of date.
    fn attend(&mut self, _state: &mut State) -> bool {
        false
    }

    /// Runs after each batch of events while the view is shown: take in what jobs have made, and
    /// start on what the place now needs. True if the screen is out of date.
    fn update(&mut self, _state: &mut State) -> bool {
        false
    }

    /// Is offered each command before the workbench; true if that is the end of it. Motions come
    /// only while the view has the focus. [`Command::Cancel`] should stop the view's jobs.
    fn command(&mut self, command: Command, state: &mut State) -> bool;

    /// A click or the wheel, anywhere in the pane.
    fn mouse(&mut self, mouse: MouseEvent, state: &mut State);

    /// `area` may have any size, even none. The column to its right is the border, for a scroll bar.
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, state: &State);

    /// With fewer columns than this beside them, the lists give way while the view has the focus.
    fn least_width(&self) -> u16 {
        0
    }

    /// A few words for the bottom border; it is asked after [`View::draw`].
    fn note(&self, _state: &State) -> String {
        String::new()
    }

    /// All of it, to copy or save; by default, what is on the screen.
    fn text(&self, _state: &State) -> Option<String> {
        None
    }

    /// The command that gives it again, if that takes more than the shared state knows.
    fn command_line(&self, _state: &State) -> Option<String> {
        None
    }

    /// The keys to name in the status row, the most useful first.
    fn hints(&self) -> &'static [(Command, &'static str)];

    /// Whether it has a tab at present.
    fn is_offered(&self, _state: &State) -> bool {
        true
    }

    /// A mark or a count for its tab.
    fn badge(&self, _state: &State) -> Option<Span<'static>> {
        None
    }
}

/// The badge of a view that has a job of its own.
fn busy_badge(is_busy: bool, state: &State) -> Option<Span<'static>> {
    is_busy.then(|| Span::styled(state.spinner().to_string(), state.theme.accent))
}
