//! The event loop.
//!
//! Keys, signals and finished jobs arrive on one channel. All that is waiting is handled before
//! the next frame, so a held key never builds a backlog, and nothing is drawn while nothing changes.

use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result, bail};
use crossterm::event::Event;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::background::{self, Heard, Listener};
use super::files;
use super::opening::Opening;
use super::state::Request;
use super::terminal::{self, Terminal};
use super::theme::Shade;
use super::workbench::Workbench;

/// How often progress is drawn while something runs, and how often the input is looked at if not.
const BUSY: Duration = Duration::from_millis(80);
const IDLE: Duration = Duration::from_millis(400);
/// How long events may be handled in a row before a frame is due.
const BATCH: Duration = Duration::from_millis(30);

enum Message {
    Input(Event),
    Background(Shade),
    Signal(i32),
    Wake,
    Panic,
}

fn forward_keys(sender: &Sender<Message>) -> Result<()> {
    let mut listener = Listener::default();
    loop {
        let event = terminal::read()?;
        match event
            .as_key_press_event()
            .map_or(Heard::Key, |key| listener.hear(key))
        {
            Heard::Key => sender.send(Message::Input(event))?,
            Heard::Answer(shade) => sender.send(Message::Background(shade))?,
            Heard::Part => {}
        }
    }
}

fn forward_signals(mut signals: Signals, sender: &Sender<Message>) -> Result<()> {
    for signal in signals.forever() {
        match signal {
            // These keys were meant for the editor. If it stops, the shell must see us stop too.
            SIGINT | SIGQUIT if !terminal::is_taken() => {}
            SIGTSTP if !terminal::is_taken() => emulate_default_handler(SIGTSTP)?,
            _ => sender.send(Message::Signal(signal))?,
        }
    }
    Ok(())
}

/// Runs the workbench until the user quits or a signal ends it.
pub fn run(opening: Opening, launch: Option<std::path::PathBuf>) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    let signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT])?;
    let (to_loop, report) = (sender.clone(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        terminal::give_back();
        report(panic);
        let _ = to_loop.send(Message::Panic);
    }));
    let mut terminal = Terminal::take().context("cannot set up the terminal")?;
    let (keys, stops) = (sender.clone(), sender.clone());
    thread::spawn(move || forward_signals(signals, &stops));
    thread::spawn(move || forward_keys(&keys).or_else(|_| keys.send(Message::Signal(SIGHUP))));
    let shade = Shade::chosen();
    if shade.is_none() {
        terminal.send(background::QUESTION)?;
    }
    let wake = move || drop(sender.send(Message::Wake));
    let workbench =
        Workbench::new(opening, shade.unwrap_or(Shade::Neutral), wake).with_launch(launch);
    let signal = Loop {
        terminal,
        workbench,
        stale: true,
    }
    .run(&messages)?;
    Ok(signal.map_or(Ok(()), emulate_default_handler)?)
}

struct Loop {
    terminal: Terminal,
    workbench: Workbench,
    /// The screen is out of date.
    stale: bool,
}

impl Loop {
    /// Returns the signal that ended it, if one did.
    fn run(mut self, messages: &Receiver<Message>) -> Result<Option<i32>> {
        loop {
            if self.stale {
                self.terminal.draw(|buffer| self.workbench.draw(buffer))?;
                // A frame can show that more is needed, such as colours for the lines now in view.
                self.stale = self.workbench.update();
            }
            let busy = self.workbench.is_busy();
            let patience = match (self.stale, busy) {
                (true, _) => BUSY / 8,
                (false, true) => BUSY,
                (false, false) => IDLE,
            };
            let first = messages.recv_timeout(patience).ok();
            self.stale |= busy && first.is_none();
            let due = Instant::now() + BATCH;
            let waiting =
                std::iter::from_fn(|| (Instant::now() < due).then(|| messages.try_recv().ok())?);
            for message in first.into_iter().chain(waiting) {
                if let ControlFlow::Break(signal) = self.handle(message)? {
                    return Ok(signal);
                }
            }
            self.stale |= self.workbench.update();
        }
    }

    fn handle(&mut self, message: Message) -> Result<ControlFlow<Option<i32>>> {
        let request = match message {
            Message::Input(event) => {
                self.stale |= self.workbench.handle(&event);
                self.workbench.take_request()
            }
            Message::Background(shade) => {
                self.workbench.set_shade(shade);
                self.stale = true;
                None
            }
            Message::Wake => None,
            Message::Signal(SIGTSTP) => Some(Request::Suspend),
            Message::Signal(SIGCONT) => Some(Request::Redraw),
            Message::Signal(signal) => return Ok(ControlFlow::Break(Some(signal))),
            Message::Panic => bail!("the workbench stopped on the internal error above"),
        };
        self.stale |= request.is_some();
        match request {
            Some(Request::Quit) => return Ok(ControlFlow::Break(None)),
            Some(Request::Suspend) => self.terminal.lend(|| emulate_default_handler(SIGTSTP))??,
            Some(Request::Redraw) => self.terminal.enter()?,
            Some(Request::Copy(text)) => self.terminal.copy(&text)?,
            Some(Request::Edit(file, line)) => {
                let result = self.terminal.lend(|| files::run_editor(&file, line))?;
                self.workbench.edited(result);
            }
            None => {}
        }
        Ok(ControlFlow::Continue(()))
    }
}
