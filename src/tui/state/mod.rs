//! What all views share: the trace, the place in it, the document there and the cursor in that.
//!
//! Commands change the place at once. The document follows when the store has it, and until then
//! the last one stays on the screen, so nothing here ever waits.

mod blame;
pub mod functions;
pub mod inquiry;
mod landmark;
pub mod launched;
pub mod problems;
mod rival;
mod showing;
mod skim;
pub mod store;
mod switches;
pub mod timeline;
mod travel;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use self::functions::Functions;
use self::inquiry::Inquiry;
use self::problems::Problem;
use self::rival::Rival;
use self::showing::Showing;
use self::store::Store;
use self::timeline::{Landmark, Mark, Timeline};
use super::job::{Job, Jobs};
use super::keymap::Command;
use super::opening::Sweep;
use super::overlays::Overlay;
use super::theme::Theme;
use super::widgets::pager::Cursor;
use super::widgets::search::Search;
use super::widgets::words;
use crate::frontend::Preprocess;
use crate::printable::printable;
use crate::trace::{Ending, Stage, StepId, Trace, Watch};
use crate::variant::Variant;

/// The index changes thousands of times a second, and is read no more often than this.
const PACE: Duration = Duration::from_millis(75);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// None for the whole module.
    pub function: Option<Arc<str>>,
    /// None for the input.
    pub step: Option<StepId>,
    /// An included file, shown in place of the input.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Focus {
    Functions,
    Steps,
    View,
}

/// What only the owner of the terminal can do.
#[derive(Debug, PartialEq)]
pub enum Request {
    Quit,
    Suspend,
    Redraw,
    /// Put this on the clipboard.
    Copy(String),
    /// Hand the terminal to the editor, on a file and a line counted from 1.
    Edit(PathBuf, usize),
}

pub struct State {
    pub theme: Theme,
    pub jobs: Jobs,
    pub variants: Vec<Arc<Variant>>,
    pub focus: Focus,
    /// One line for the status row, until the next key.
    pub message: Option<String>,
    pub search: Option<Search>,
    /// The search is still being typed, so it starts again from where it began.
    pub typing: bool,
    pub switches: Preprocess,
    pub overlay: Option<Box<dyn Overlay>>,
    pub request: Option<Request>,
    pub(super) queue: VecDeque<Command>,
    /// The command of a view to show once the queue has run.
    pub(super) wanted: Option<Command>,
    /// The compile has just failed, and the user is not busy elsewhere in it.
    pub(super) alarm: bool,
    pub sweep: Option<Arc<Sweep>>,
    /// No cell of the matrix has been opened, and the trace is of an empty module.
    pub vacant: bool,

    pub trace: Arc<Trace>,
    pub rival: Rival,
    /// The run view has run launches, if only those that it made.
    pub has_run: bool,
    /// The file of launches, if one was named; and the work-item that is followed.
    pub launch: Option<PathBuf>,
    pub work_item: Option<u64>,
    pub store: Store,
    pub functions: Functions,
    pub timeline: Timeline,
    pub problems: Vec<Problem>,
    /// The problem that was last gone to.
    pub problem: Option<usize>,
    pub ending: Option<Ending>,
    pub inquiry: Inquiry,
    switching: Job<anyhow::Result<(Variant, String)>>,
    opening: Job<anyhow::Result<Vec<Variant>>>,
    place: Place,
    showing: Showing,
    blame: blame::Blame,
    /// Where the user last chose to be; each function is shown as near to it as it gets.
    landmark: Landmark,
    /// The compile has yet to reach the landmark, and the place follows it there.
    following: bool,
    /// The user has gone somewhere, so nothing moves of its own accord any more.
    travelled: bool,
    function_chosen: bool,
    forward: bool,
    skim: skim::Skim,
    history: [Vec<(Place, Cursor)>; 2],
    revision: Option<u64>,
    /// How many notes the user has been told of; the variant's own are in the title.
    told: usize,
    refreshed: Option<Instant>,
    started: Instant,
    elapsed: Duration,
    /// The function whose marks are being put right, or have been.
    settling: (Option<Arc<str>>, Job<anyhow::Error>),
}

impl State {
    /// Starts to compile `variant`.
    pub fn new(
        variant: Arc<Variant>,
        variants: Vec<Arc<Variant>>,
        theme: Theme,
        jobs: Jobs,
    ) -> State {
        State {
            theme,
            jobs,
            variants,
            focus: Focus::View,
            message: None,
            search: None,
            typing: false,
            switches: Preprocess::default(),
            overlay: None,
            request: None,
            queue: VecDeque::new(),
            wanted: None,
            alarm: false,
            sweep: None,
            vacant: false,
            inquiry: Inquiry::default(),
            switching: Job::default(),
            opening: Job::default(),
            told: variant.notes.len(),
            trace: Arc::new(Trace::start(variant, Watch::ALL)),
            rival: Rival::default(),
            has_run: false,
            launch: None,
            work_item: None,
            store: Store::default(),
            functions: Functions::default(),
            timeline: Timeline::default(),
            problems: Vec::new(),
            problem: None,
            ending: None,
            place: Place::default(),
            showing: Showing::default(),
            blame: Default::default(),
            landmark: Landmark::Input,
            following: false,
            travelled: false,
            function_chosen: false,
            forward: true,
            skim: Default::default(),
            history: Default::default(),
            revision: None,
            refreshed: None,
            started: Instant::now(),
            elapsed: Duration::ZERO,
            settling: Default::default(),
        }
    }

    /// Compiles `variant` in place of the one in view. Of the same file, the function, the stage and
    /// the cursor are kept.
    pub fn open(&mut self, variant: Arc<Variant>) {
        self.trace.cancel();
        self.rival.stop();
        let same_file = variant.input.path == self.variant().input.path;
        let variants = std::mem::take(&mut self.variants);
        let old = std::mem::replace(
            self,
            State::new(variant, variants, self.theme, self.jobs.clone()),
        );
        (self.focus, self.search, self.switches) = (old.focus, old.search, old.switches);
        (self.timeline.all, self.functions.order) = (old.timeline.all, old.functions.order);
        self.rival.shown = old.rival.shown;
        self.rival.same_ir = old.rival.same_ir && same_file;
        self.sweep = old.sweep;
        if old.vacant {
            self.reveal(Command::ShowCode);
        } else if same_file {
            self.place = Place {
                step: None,
                ..old.place
            };
            self.function_chosen = old.function_chosen;
            (self.launch, self.has_run) = (old.launch, old.has_run);
            self.following = old.landmark != Landmark::Input;
            (self.landmark, self.showing) = (old.landmark, old.showing.kept());
        }
        self.refresh();
    }

    pub fn variant(&self) -> &Arc<Variant> {
        self.trace.variant()
    }

    /// Whether there are other variants or programs to pick from.
    pub fn has_choice(&self) -> bool {
        self.variants.len() > 1
            || self
                .sweep
                .as_ref()
                .is_some_and(|sweep| !sweep.programs.is_empty())
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The stage of the place; none at the input.
    pub fn stage(&self) -> Option<Stage> {
        self.timeline.up_to(self.place.step).next()?.stage
    }

    /// How long the compile has run.
    pub fn elapsed(&self) -> Duration {
        if self.ending.is_some() {
            self.elapsed
        } else {
            self.started.elapsed()
        }
    }

    /// A frame of the spinner.
    pub fn spinner(&self) -> char {
        let frames = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
        frames[(self.started.elapsed().as_millis() / 80) as usize % frames.len()]
    }

    /// Whether anything runs, or has left something that is yet to be read.
    pub fn is_busy(&self) -> bool {
        self.ending.is_none()
            || self.jobs.any_running()
            || self.skim.is_on()
            || self.revision != Some(self.trace.index().revision)
    }

    pub fn is_settling(&self) -> bool {
        self.settling.1.is_running()
    }

    /// Has a command run after the one at hand, as if by its key.
    pub fn run(&mut self, command: Command) {
        self.queue.push_back(command);
    }

    /// Shows the view of this command; unlike its key, this never leaves the view.
    pub fn reveal(&mut self, view: Command) {
        self.wanted = Some(view);
    }

    pub fn copy(&mut self, text: &str) {
        // What is pasted into a shell is obeyed there, so the clipboard gets no control characters either.
        self.request = Some(Request::Copy(printable(text).into()));
        let lines = words::count(text.lines().count().max(1), "line");
        self.say(format!("sent {lines} to the terminal's clipboard"));
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.message = Some(message.into());
    }

    pub fn show(&mut self, overlay: impl Overlay + 'static) {
        self.overlay = Some(Box::new(overlay));
    }

    /// Takes in what the compile and the jobs have done; true if the screen is out of date.
    pub fn update(&mut self) -> bool {
        let index = self.trace.index();
        let due =
            index.ending != self.ending || self.refreshed.is_none_or(|last| last.elapsed() >= PACE);
        let grown = self.revision != Some(index.revision) && due;
        drop(index);
        if grown {
            self.refresh();
        }
        let arrived = self.store.receive();
        let inquired =
            self.inquire() | self.finish_switch() | self.finish_opening() | self.finish_rival();
        self.catch_up() | inquired | self.follow_blame() | self.settle() | grown | arrived
    }

    /// Reads the index again.
    pub fn refresh(&mut self) {
        let trace = self.trace.clone();
        let index = trace.index();
        (self.revision, self.refreshed) = (Some(index.revision), Some(Instant::now()));
        self.elapsed = self.elapsed();
        self.ending = index.ending.clone();
        self.problems = problems::problems(&index);
        if let Some(note) = index
            .notes
            .get(std::mem::replace(&mut self.told, index.notes.len()))
        {
            self.say(format!(
                "note ({} for all): {note}",
                Command::ShowNotes.key()
            ));
        }
        self.functions.rebuild(&index);
        let kernel = index.functions.iter().find(|function| function.kernel);
        let first = kernel
            .or(index.functions.first())
            .map(|function| function.name.clone());
        let lost = self
            .place
            .function
            .as_ref()
            .is_some_and(|name| index.function(name).is_none());
        self.timeline
            .rebuild(&index, self.place.function.as_deref(), self.place.step);
        drop(index);
        if let Some(first) = first.filter(|_| lost || !self.function_chosen) {
            self.start_at_function(first);
        }
        self.follow_compile();
    }

    /// Has the marks of the function in view put right, once all its steps are known.
    fn settle(&mut self) -> bool {
        let was_running = self.is_settling();
        if let Some(error) = self.settling.1.poll() {
            self.say(format!("the change marks are LLVM's own: {error:#}"));
        }
        if self.settling.0 != self.place.function {
            self.settling = Default::default();
            let known = self.ending.is_some() || self.has_reached(Stage::Codegen);
            let unsure = self
                .timeline
                .rows
                .iter()
                .any(|row| row.mark == Mark::Unsure);
            if let Some(function) = self
                .place
                .function
                .clone()
                .filter(|_| known && unsure && self.is_current())
            {
                let (trace, name) = (self.trace.clone(), function.clone());
                let job = self
                    .jobs
                    .start(move |cancel, give| trace.settle(&name, cancel).unwrap_or_else(give));
                self.settling = (Some(function), job);
            }
        }
        was_running != self.is_settling()
    }

    /// Stops the jobs that fetch text and check marks.
    pub fn cancel_jobs(&mut self) {
        self.store.cancel();
        self.cancel_blame();
        self.settling.1.cancel();
        self.following = false;
    }
}
