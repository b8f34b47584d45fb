//! Takes the terminal, feeds its events to the workbench, and gives it back on every way out.
//!
//! Keys, signals and finished jobs arrive on one channel. All that is waiting is handled before
//! the next frame, so a held key never builds a backlog, and nothing is drawn while nothing changes.

use std::io::{self, BufWriter, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result, bail};
use crossterm::event::{self, DisableMouseCapture, EnableMouseCapture, Event};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::background::{self, Heard, Listener};
use super::state::Request;
use super::theme::Shade;
use super::workbench::Workbench;
use crate::variant::Variant;

/// How often progress is drawn while something runs.
const TICK: Duration = Duration::from_millis(80);
/// How long events may be handled in a row before a frame is due.
const BATCH: Duration = Duration::from_millis(30);

static TAKEN: AtomicBool = AtomicBool::new(false);

enum Message {
    Input(Event),
    Background(Shade),
    Signal(i32),
    Wake,
    Panic,
}

/// The terminal while it is ours.
struct Screen(Terminal<CrosstermBackend<BufWriter<Stdout>>>);

impl Screen {
    fn take() -> io::Result<Screen> {
        let output = BufWriter::with_capacity(1 << 16, io::stdout());
        let mut screen = Screen(Terminal::new(CrosstermBackend::new(output))?);
        screen.enter()?;
        Ok(screen)
    }

    fn enter(&mut self) -> io::Result<()> {
        // While we were stopped, a shell may have set the terminal up its own way.
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        if !TAKEN.swap(true, Ordering::SeqCst) {
            execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture)?;
        }
        // Unlike `clear`, this does not wait for the terminal to say where its cursor is.
        self.0.resize(self.0.size()?.into())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

/// Errors are of no use here: they mean that the terminal has gone.
fn give_back() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            DisableMouseCapture,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = terminal::disable_raw_mode();
    }
}

fn forward_keys(sender: &Sender<Message>) -> Result<()> {
    let mut listener = Listener::default();
    loop {
        let event = event::read()?;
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

/// Runs the workbench until the user quits or a signal ends it.
pub fn run(variants: Vec<Variant>) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    let mut signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT])?;
    let to_loop = sender.clone();
    thread::spawn(move || {
        signals
            .forever()
            .try_for_each(|signal| to_loop.send(Message::Signal(signal)))
    });
    let (to_loop, report) = (sender.clone(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        give_back();
        report(panic);
        let _ = to_loop.send(Message::Panic);
    }));

    let mut screen = Screen::take().context("cannot set up the terminal")?;
    let to_loop = sender.clone();
    thread::spawn(move || {
        forward_keys(&to_loop).or_else(|_| to_loop.send(Message::Signal(SIGHUP)))
    });
    let shade = Shade::chosen();
    if shade.is_none() {
        execute!(io::stdout(), Print(background::QUESTION))?;
    }
    let wake = move || drop(sender.send(Message::Wake));
    let mut workbench = Workbench::new(variants, shade.unwrap_or(Shade::Neutral), wake);

    let mut changed = true;
    let signal = 'frames: loop {
        if changed && TAKEN.load(Ordering::SeqCst) {
            screen.0.draw(|frame| workbench.draw(frame.buffer_mut()))?;
        }
        // A frame can show that more is needed, such as colours for the lines now in view.
        changed = changed && workbench.update();
        let patience = match (changed, workbench.is_busy()) {
            (true, _) => Duration::ZERO,
            (false, true) => TICK,
            (false, false) => Duration::MAX,
        };
        let first = messages.recv_timeout(patience).ok();
        changed |= first.is_none();
        let due = Instant::now() + BATCH;
        let waiting =
            std::iter::from_fn(|| (Instant::now() < due).then(|| messages.try_recv().ok())?);
        for message in first.into_iter().chain(waiting) {
            let request = match message {
                Message::Input(event) => {
                    changed |= workbench.handle(&event);
                    workbench.take_request()
                }
                Message::Background(shade) => {
                    workbench.set_shade(shade);
                    Some(Request::Redraw)
                }
                Message::Wake => None,
                Message::Signal(SIGTSTP) => Some(Request::Suspend),
                Message::Signal(SIGCONT) => Some(Request::Redraw),
                Message::Signal(signal) => break 'frames Some(signal),
                Message::Panic => bail!("the workbench stopped on the internal error above"),
            };
            changed |= request.is_some();
            match request {
                Some(Request::Quit) => break 'frames None,
                Some(Request::Suspend) => {
                    give_back();
                    emulate_default_handler(SIGTSTP)?;
                    screen.enter()?;
                }
                Some(Request::Redraw) => screen.enter()?,
                None => {}
            }
        }
        changed |= workbench.update();
    };
    drop((screen, workbench));
    Ok(signal.map_or(Ok(()), emulate_default_handler)?)
}
