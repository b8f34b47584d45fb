//! Takes the terminal, lends it to a shell or an editor, and gives it back on every way out.

use std::io::{self, BufWriter, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossterm::event::{self, DisableMouseCapture, EnableMouseCapture, Event};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;

/// The longest that lending the terminal waits for the thread that reads keys to let go.
const GLANCE: Duration = Duration::from_millis(100);

static TAKEN: AtomicBool = AtomicBool::new(false);
static READING: Mutex<()> = Mutex::new(());

/// The terminal while it is ours.
pub struct Terminal(ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>);

impl Terminal {
    pub fn take() -> io::Result<Terminal> {
        let output = BufWriter::with_capacity(1 << 16, io::stdout());
        let mut terminal = Terminal(ratatui::Terminal::new(CrosstermBackend::new(output))?);
        terminal.enter()?;
        Ok(terminal)
    }

    /// Sets the terminal up, and has the next frame drawn whole.
    pub fn enter(&mut self) -> io::Result<()> {
        // While we were stopped, a shell may have set it up its own way.
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        if !TAKEN.swap(true, Ordering::SeqCst) {
            execute!(io::stdout(), EnterAlternateScreen, EnableMouseCapture)?;
        }
        // Unlike `clear`, this does not wait for the terminal to say where its cursor is.
        self.0.resize(self.0.size()?.into())
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        if is_taken() {
            self.0.draw(|frame| draw(frame.buffer_mut()))?;
        }
        Ok(())
    }

    /// Runs `borrower` with the terminal as it was found, and with no key taken from it.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        give_back();
        drop(READING.lock());
        let result = borrower();
        self.enter().map(|()| result)
    }

    pub fn send(&mut self, sequence: &str) -> io::Result<()> {
        execute!(io::stdout(), Print(sequence))
    }

    /// Sets the clipboard with OSC 52, which works over ssh too.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        self.send(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text)))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

pub fn is_taken() -> bool {
    TAKEN.load(Ordering::SeqCst)
}

/// Errors are of no use here: they mean that the terminal has gone.
pub fn give_back() {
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

/// Waits for the next event that comes while the terminal is ours.
pub fn read() -> io::Result<Event> {
    loop {
        let reading = READING.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_taken() {
            drop(reading);
            thread::sleep(GLANCE / 4);
        } else if event::poll(GLANCE)? {
            return event::read();
        }
    }
}
