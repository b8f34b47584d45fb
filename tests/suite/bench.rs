//! Drives the workbench without a terminal, as a user would: keys in, screens out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use phiscope::tui::{Opening, Shade, Workbench};
use phiscope::variant::Variant;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use regex::{Captures, Regex};

use crate::harness;

pub struct Bench {
    pub workbench: Workbench,
    terminal: Terminal<TestBackend>,
    woken: Arc<AtomicBool>,
}

/// A key by its character, or by its name in the help.
pub fn key(name: &str) -> Event {
    let (modifiers, name) = match name.strip_prefix("ctrl-") {
        Some(rest) => (KeyModifiers::CONTROL, rest),
        None => (KeyModifiers::NONE, name),
    };
    let code = match name {
        "enter" => KeyCode::Enter,
        "esc" => KeyCode::Esc,
        "tab" => KeyCode::Tab,
        "backspace" => KeyCode::Backspace,
        "down" => KeyCode::Down,
        "up" => KeyCode::Up,
        _ => KeyCode::Char(name.parse().unwrap()),
    };
    Event::Key(KeyEvent::new(code, modifiers))
}

impl Bench {
    /// At 80 by 24, once the compile has ended.
    pub fn open(file: &str, options: &str) -> Bench {
        Bench::of(vec![harness::variant(file, options)], Shade::Dark)
    }

    pub fn of(variants: Vec<Variant>, shade: Shade) -> Bench {
        Bench::on(variants.into(), shade)
    }

    /// As the command line would open these files and folders.
    pub fn open_all(paths: &[&str], options: &str) -> Bench {
        let paths: Vec<_> = paths.iter().map(Into::into).collect();
        let opening = Opening::of(&paths, &harness::options(options));
        Bench::on(opening.unwrap(), Shade::Dark)
    }

    pub fn on(opening: Opening, shade: Shade) -> Bench {
        let terminal = Terminal::new(TestBackend::new(80, 24)).unwrap();
        let woken = Arc::new(AtomicBool::new(false));
        let flag = woken.clone();
        let wake = move || flag.store(true, Ordering::SeqCst);
        let mut bench = Bench {
            workbench: Workbench::new(opening, shade, wake),
            woken,
            terminal,
        };
        bench.settle();
        bench
    }

    pub fn resize(&mut self, width: u16, height: u16) -> &mut Self {
        self.terminal.backend_mut().resize(width, height);
        self.settle()
    }

    /// Draws on screens from none to large, and ends at 80 by 24.
    pub fn at_every_size(&mut self) -> &mut Self {
        for width in [0, 1, 2, 3, 5, 9, 20, 40, 153] {
            for height in [0, 1, 3, 4, 5, 6, 8, 12, 60] {
                self.resize(width, height);
            }
        }
        self.resize(80, 24)
    }

    pub fn draw(&mut self) -> &Buffer {
        self.terminal
            .draw(|frame| self.workbench.draw(frame.buffer_mut()))
            .unwrap();
        self.terminal.backend().buffer()
    }

    /// Runs until nothing is left to do.
    pub fn settle(&mut self) -> &mut Self {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let was_busy = self.workbench.is_busy();
            self.draw();
            let active = self.workbench.update() | was_busy | self.workbench.is_busy();
            if !(active | self.woken.swap(false, Ordering::SeqCst)) {
                return self;
            }
            assert!(
                Instant::now() < deadline,
                "never at rest:\n{}",
                self.screen()
            );
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// For what the workbench notices by itself.
    #[track_caller]
    pub fn comes_to_show(&mut self, text: &str) -> &mut Self {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !self.settle().screen().contains(text) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        self.shows(text)
    }

    /// Presses keys, named with spaces between, and lets each take effect.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split(' ') {
            self.workbench.handle(&key(name));
            self.settle();
        }
        self
    }

    /// Presses `opener`, types the text, and presses Enter.
    pub fn enter(&mut self, opener: &str, text: &str) -> &mut Self {
        self.press(opener);
        for c in text.chars() {
            self.workbench.handle(&key(&c.to_string()));
        }
        self.press("enter")
    }

    /// Clicks on the first place where the screen shows `text`.
    pub fn click(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        let found = screen
            .lines()
            .enumerate()
            .find_map(|(row, line)| Some((line[..line.find(text)?].chars().count(), row)));
        let (column, row) = found.unwrap_or_else(|| panic!("no {text:?} in\n{screen}"));
        self.mouse(
            MouseEventKind::Down(MouseButton::Left),
            column as u16,
            row as u16,
        )
        .settle()
    }

    pub fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        self.workbench.handle(&Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        }));
        self
    }

    pub fn screen(&mut self) -> String {
        let buffer = self.draw();
        let row = |y| {
            (0..buffer.area.width)
                .map(|x| buffer[(x, y)].symbol())
                .collect::<String>()
                + "\n"
        };
        (0..buffer.area.height).map(row).collect()
    }

    /// The screen without what differs between runs and LLVMs, or as views and keys are added.
    pub fn picture(&mut self) -> String {
        let screen = self.screen();
        let screen = Regex::new(r"LLVM \d+")
            .unwrap()
            .replace_all(&screen, "LLVM NN");
        let screen = Regex::new(r"(?m) +([✓✗][^✓✗│]*?)( ·)? [\d.]+s $")
            .unwrap()
            .replace(&screen, "   $1");
        let blank = |time: &Captures| " ".repeat(time[0].chars().count() - 1) + "│";
        let screen = Regex::new(r"[\d.]+(µs|ms|s) [│┃]")
            .unwrap()
            .replace_all(&screen, blank);
        let dashes = |tabs: &Captures| format!("╭{}╮", "─".repeat(tabs[1].chars().count()));
        let screen = Regex::new(r"╭( Code .*)╮")
            .unwrap()
            .replace(&screen, dashes);
        let screen = Regex::new(r"(?m)─╮[^╭\n]*╮$")
            .unwrap()
            .replace(&screen, "─╮");
        let screen = Regex::new(r"─ 1 of \d+ ╯")
            .unwrap()
            .replace(&screen, "─ 1 of NN ╯");
        screen
            .lines()
            .map(|line| line.trim_end().to_owned() + "\n")
            .collect()
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "no {text:?} in\n{screen}");
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} in\n{screen}");
        self
    }

    /// Expects `text` on the line of code that has the cursor.
    #[track_caller]
    pub fn is_on(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        let line = Regex::new(r"(?m)[│┃]▌ *\d+ [^●·○✗].*$").unwrap();
        assert!(
            line.find_iter(&screen)
                .any(|line| line.as_str().contains(text)),
            "not on {text:?} in\n{screen}"
        );
        self
    }
}
