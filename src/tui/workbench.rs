//! The workbench without its terminal: events go in, and frames come out.
//!
//! A key becomes a command, which is offered to the list that has the focus, then to the view that
//! is shown, then to [`commands`]. None of them draws; drawing only reads what they left.

use std::sync::Arc;

use anyhow::Result;
use crossterm::event::{Event, KeyEvent, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::commands;
use super::files;
use super::job::Jobs;
use super::keymap::{self, Command};
use super::opening::Opening;
use super::overlays::{After, Overlay};
use super::recall;
use super::screen::Screen;
use super::start::Starting;
use super::state::{Focus, Request, State};
use super::theme::{Shade, Theme};
use super::views::{Frame, Open, VIEWS};
use super::watch::{Change, Watcher};
use super::widgets::line;

pub struct Workbench {
    state: State,
    screen: Screen,
    views: Vec<Open>,
    shown: usize,
    /// The first of two keys.
    pending: Option<String>,
    watcher: Watcher,
    starting: Starting,
}

impl Workbench {
    /// With a file of launches, it opens on the run view.
    pub fn with_launch(mut self, launch: Option<std::path::PathBuf>) -> Workbench {
        if launch.is_some() {
            self.state.run(Command::ShowRun);
        }
        self.state.launch = launch;
        self
    }

    /// Starts to compile what it opens on. `wake` is called from
    /// other threads whenever [`Workbench::update`] has something to take in.
    pub fn new(
        opening: impl Into<Opening>,
        shade: Shade,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Workbench {
        let Opening {
            variants,
            sweep,
            blank,
            start,
            has_list,
        } = opening.into();
        let variants: Vec<_> = variants.into_iter().map(Arc::new).collect();
        // Of two, the second is the one that is new or broken, and the first what it is compared with.
        let is_pair = variants.len() == 2 && !has_list;
        let vacant = blank.is_some();
        let mut state = State::new(
            blank.map_or_else(|| variants[usize::from(is_pair)].clone(), Arc::new),
            variants,
            Theme::new(shade),
            Jobs::new(wake),
        );
        (state.sweep, state.vacant) = (sweep.map(Arc::new), vacant);
        if has_list {
            commands::run(Command::PickVariant, "", &mut state);
        } else if vacant {
            state.reveal(Command::ShowMatrix);
        } else if is_pair {
            state.run(Command::ShowSummary);
        } else if state.variants.len() > 1 {
            commands::run(Command::PickVariant, "", &mut state);
        }
        let views = VIEWS.iter().map(|entry| (entry.open)()).collect();
        let mut workbench = Workbench {
            starting: Starting::new(start, &mut state),
            state,
            screen: Screen::default(),
            views,
            shown: 0,
            pending: None,
            watcher: Watcher::default(),
        };
        workbench.run_queue();
        workbench.update();
        workbench
    }

    pub fn set_shade(&mut self, shade: Shade) {
        self.state.theme = Theme::new(shade);
    }

    /// Whether the compile or a job is running, so that the screen may change by itself.
    pub fn is_busy(&self) -> bool {
        self.state.is_busy()
    }

    /// Hears how the editor ended; the watcher sees what it saved.
    pub fn edited(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.state.say(format!("{error:#}"));
        }
    }

    pub fn take_request(&mut self) -> Option<Request> {
        self.state.request.take()
    }

    /// Takes in what has happened in the background and starts what is now needed; true if the
    /// screen is out of date.
    pub fn update(&mut self) -> bool {
        let mut changed = self.follow_files();
        changed |= self.state.update();
        changed |= self.starting.update(&mut self.state);
        if std::mem::take(&mut self.state.alarm) {
            self.tell_of_failure();
        }
        for view in &mut self.views {
            changed |= view.attend(&mut self.state);
        }
        changed |= self.views[self.shown].update(&mut self.state);
        changed |= self.run_queue();
        self.state.fetch();
        changed
    }

    fn follow_files(&mut self) -> bool {
        match self.watcher.poll(&self.state) {
            Some(Change::Source) => files::recompile(&mut self.state),
            Some(Change::Toolchain) => {
                let toolchain = self.state.variant().toolchain.clone();
                toolchain.reload();
                files::recompile(&mut self.state);
                (self.state).say(format!(
                    "{toolchain} was rebuilt; this is the new one's compile"
                ));
            }
            None => return false,
        }
        true
    }

    /// Copies or saves what is shown, with the command line that gives it again.
    fn take_away(&mut self, how: Command) {
        let (entry, view, state) = (
            &VIEWS[self.shown],
            &mut self.views[self.shown],
            &mut self.state,
        );
        let command = view.command_line(state);
        let command = command.unwrap_or_else(|| recall::command_line(entry.command, state));
        if how == Command::CopyRecipe {
            state.copy(&command);
            return state.say(format!("copied: {command}"));
        }
        if entry.frame == Frame::Step && !state.is_current() {
            return state.say("this step's text has not come yet");
        }
        let text = view.text(state);
        let text = text.unwrap_or_else(|| self.screen.as_text(view, state));
        let signed = recall::signed(&text, &command, entry.command, state);
        match how {
            Command::Save => files::save(signed, state),
            _ => state.copy(&signed),
        }
    }

    /// The failure takes the screen, unless the user has chosen a view or is typing.
    fn tell_of_failure(&mut self) {
        if self.shown == 0 && self.state.overlay.is_none() {
            self.state.message = None;
            self.state.reveal(Command::ShowFailure);
        } else if VIEWS[self.shown].command != Command::ShowFailure {
            let key = Command::ShowFailure.key();
            self.state
                .say(format!("the compile failed; {key} tells why"));
        }
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        self.screen.draw(
            buffer,
            &mut self.views,
            self.shown,
            self.pending.as_deref(),
            &self.state,
        );
        self.with_overlay(|overlay, state| {
            overlay.draw(buffer, state);
            After::Stay
        });
        line::disarm(buffer);
    }

    /// True if the screen is out of date.
    pub fn handle(&mut self, event: &Event) -> bool {
        match event {
            Event::Key(key) if !key.is_release() => self.key(*key),
            Event::Mouse(mouse) if is_deliberate(mouse) => self.mouse(*mouse),
            _ => return event.is_resize(),
        }
        self.run_queue();
        true
    }

    /// False if there is no overlay.
    fn with_overlay(&mut self, act: impl FnOnce(&mut dyn Overlay, &mut State) -> After) -> bool {
        let Some(mut overlay) = self.state.overlay.take() else {
            return false;
        };
        if act(&mut *overlay, &mut self.state) == After::Stay {
            self.state.overlay = Some(overlay);
        }
        true
    }

    fn key(&mut self, key: KeyEvent) {
        let (name, view) = (keymap::name(key), VIEWS[self.shown].name);
        if keymap::lookup(&name, view) == Some(Command::Suspend) {
            return self.state.run(Command::Suspend);
        }
        if self.with_overlay(|overlay, state| overlay.key(key, state)) {
            return;
        }
        self.state.message = None;
        let keys = self
            .pending
            .take()
            .map_or(name.clone(), |first| format!("{first} {name}"));
        match keymap::lookup(&keys, view).or_else(|| keymap::lookup(&name, view)) {
            Some(command) => self.state.run(command),
            None if !keymap::continuations(&keys, view).is_empty() => self.pending = Some(keys),
            None => {}
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        if self.with_overlay(|overlay, state| overlay.mouse(mouse, state)) {
            return;
        }
        (self.state.message, self.pending) = (None, None);
        if let Some(command) = self
            .screen
            .buttons
            .at(mouse)
            .filter(|_| mouse.kind.is_down())
        {
            return self.state.run(command);
        }
        let over = |(area, _): &&(Rect, Focus)| area.contains((mouse.column, mouse.row).into());
        let Some(&(_, pane)) = self.screen.panes.iter().find(over) else {
            return;
        };
        if mouse.kind.is_down() {
            self.state.focus = pane;
        }
        match pane {
            Focus::Functions => self.screen.functions.mouse(mouse, &mut self.state),
            Focus::Steps => self.screen.steps.mouse(mouse, &mut self.state),
            Focus::View => self.views[self.shown].mouse(mouse, &mut self.state),
        }
    }

    fn run_queue(&mut self) -> bool {
        let any = !self.state.queue.is_empty();
        while let Some(command) = self.state.queue.pop_front() {
            let taken = self.offer_to_list(command)
                || self.views[self.shown].command(command, &mut self.state);
            if !taken {
                self.run(command);
            }
        }
        let wanted = self.state.wanted.take();
        if let Some(at) = VIEWS.iter().position(|entry| Some(entry.command) == wanted) {
            (self.shown, self.state.focus) = (at, Focus::View);
        }
        any || wanted.is_some()
    }

    fn offer_to_list(&mut self, command: Command) -> bool {
        let state = &mut self.state;
        match (state.focus, command) {
            (Focus::View, _) => return false,
            (_, Command::Open | Command::Right) => state.focus = Focus::View,
            (_, Command::Left) => {}
            (Focus::Functions, Command::Search) => state.run(Command::FindFunction),
            (Focus::Steps, Command::Search) => state.run(Command::FindStep),
            (Focus::Functions, _) => return self.screen.functions.motion(command, state),
            (Focus::Steps, _) => return self.screen.steps.motion(command, state),
        }
        true
    }

    fn run(&mut self, command: Command) {
        use Command::*;
        let state = &mut self.state;
        let needs_no_compile = command.binding().section == "Workbench" && command != Cancel
            || [ShowDoctor, CopyAll, CopyRecipe, Save].contains(&command)
            || command == PickVariant && state.has_choice();
        match command {
            _ if state.vacant && !needs_no_compile => {
                return state.say(format!(
                    "no cell is open; {} opens the chosen one",
                    Open.key()
                ));
            }
            BisectFailure => state.reveal(ShowBisect),
            ReduceFailure => state.reveal(ShowReduce),
            PickVariant if !state.has_choice() && state.sweep.is_some() => state.reveal(ShowMatrix),
            NextFunction => drop(self.screen.functions.motion(Down, state)),
            PreviousFunction => drop(self.screen.functions.motion(Up, state)),
            NextPane | PreviousPane => {
                let panes = [Focus::Functions, Focus::Steps, Focus::View];
                let by = if command == NextPane {
                    panes.len() - 1
                } else {
                    1
                };
                state.focus = panes[(state.focus as usize + by) % panes.len()];
            }
            Zoom => (self.screen.zoomed, state.focus) = (!self.screen.zoomed, Focus::View),
            WidenLists => self.screen.widen(4),
            NarrowLists => self.screen.widen(-4),
            NextView | PreviousView => {
                let by = if command == NextView {
                    1
                } else {
                    VIEWS.len() - 1
                };
                let mut round =
                    (1..=VIEWS.len()).map(|turn| (self.shown + turn * by) % VIEWS.len());
                self.shown = round
                    .find(|at| self.views[*at].is_offered(state))
                    .unwrap_or(0);
            }
            Cancel => self.cancel(),
            CopyAll | CopyRecipe | Save => self.take_away(command),
            _ => match VIEWS.iter().position(|entry| entry.command == command) {
                // The key of a view also leaves it.
                Some(at) => self.shown = if at == self.shown { 0 } else { at },
                None => commands::run(command, VIEWS[self.shown].name, state),
            },
        }
        if self.state.vacant && self.shown == 0 {
            self.state.reveal(ShowMatrix);
        }
        // What has no lists gives way when they are called for, or when a step is.
        if VIEWS[self.shown].frame == Frame::Whole {
            if ["Steps", "Functions"].contains(&command.binding().section) {
                self.shown = 0;
            } else {
                self.state.focus = Focus::View;
            }
        }
    }

    /// Undoes one thing, the most likely to be in the way first.
    fn cancel(&mut self) {
        let state = &mut self.state;
        if VIEWS[self.shown].frame == Frame::Whole {
            self.shown = 0;
        } else if !state.is_current() {
            state.cancel_jobs();
        } else if state.search.is_some() {
            state.search = None;
        } else if state.timeline.filter.is_some() || state.functions.filter.is_some() {
            (state.timeline.filter, state.functions.filter) = (None, None);
            state.refresh();
        } else if state.focus != Focus::View {
            state.focus = Focus::View;
        } else {
            state.cancel_jobs();
        }
    }
}

/// A click or the wheel, and not the pointer just moving.
fn is_deliberate(mouse: &MouseEvent) -> bool {
    !matches!(
        mouse.kind,
        MouseEventKind::Moved | MouseEventKind::Up(_) | MouseEventKind::Drag(_)
    )
}
