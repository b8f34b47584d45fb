//! Every command and every view on one kernel. Their only peer is the plain compile.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossterm::event::{Event, KeyCode, KeyEvent};
use phiscope::oracle::{Recipe, shell_words};
use phiscope::trace::{Stage, Trace, Watch};
use phiscope::tui::{Opening, Shade, Workbench};
use phiscope::worker::Cancel;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::compile::{largest, memory};
use crate::subject::{Subject, time};

/// The largest function, and the seconds that the stock tools take.
fn survey(subject: &Subject) -> Result<(String, f64)> {
    let trace = Trace::start(subject.variant().up_to(Stage::Asm).into(), Watch::STEPS);
    trace.wait(&Cancel::new())?;
    Ok((
        largest(&trace)?.to_string(),
        time(&Recipe::stock_command(&trace))?.0,
    ))
}

pub fn commands(subject: &Subject) -> Result<()> {
    let (function, plain) = survey(subject)?;
    let function = shell_words(&[function]);
    for command in [
        "compile",
        "steps --json",
        "show",
        "show --step greedy --function F",
        "cfg --function F",
        "cfg --format svg --function F",
        "phis --json",
        "triage --json",
        "diff -O2,3 --json",
    ] {
        let line = subject.phiscope(&command.replace(" F", &format!(" {function}")));
        let (seconds, output) = time(&line)?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.code().is_some_and(|code| code < 2),
            "{line}: {said}"
        );
        subject.report(&format!("`{command}`"), seconds, "plain compile", plain, "");
    }
    Ok(())
}

struct Screen {
    workbench: Workbench,
    buffer: Buffer,
    slowest_frame: Duration,
}

impl Screen {
    /// The view's pane, less the spinners.
    fn view(&self) -> String {
        let pane = Rect::new(46, 3, 113, 39);
        let symbols = pane.positions().map(|place| self.buffer[place].symbol());
        symbols
            .filter(|symbol| !("⠀"..="⣿").contains(symbol))
            .collect()
    }

    /// Runs until nothing is left to do. Gives the seconds until the view last changed, and until then.
    fn press(&mut self, keys: &str) -> (f64, f64) {
        let (started, mut shown, mut changed) = (Instant::now(), self.view(), 0.0);
        let mut keys = keys.chars().map(|key| {
            if key == '\n' {
                KeyCode::Enter
            } else {
                KeyCode::Char(key)
            }
        });
        let mut quiet = 0;
        while quiet < 3 {
            let frame = Instant::now();
            let handled = keys.next().is_some_and(|key| {
                self.workbench.handle(&Event::Key(KeyEvent::from(key)));
                true
            });
            let active = self.workbench.update() | handled;
            self.buffer.reset();
            self.workbench.draw(&mut self.buffer);
            self.slowest_frame = self.slowest_frame.max(frame.elapsed());
            if shown != self.view() {
                (shown, changed) = (self.view(), started.elapsed().as_secs_f64());
            }
            quiet = if active || self.workbench.is_busy() {
                0
            } else {
                quiet + 1
            };
            std::thread::sleep(Duration::from_millis(if active { 1 } else { 8 }));
        }
        (changed, started.elapsed().as_secs_f64())
    }
}

pub fn views(subject: &Subject) -> Result<()> {
    let (function, plain) = survey(subject)?;
    let opening = Opening::from(vec![subject.variant().clone()]);
    let mut screen = Screen {
        workbench: Workbench::new(opening, Shade::Dark, || ()),
        buffer: Buffer::empty(Rect::new(0, 0, 160, 45)),
        slowest_frame: Duration::ZERO,
    };
    let (_, at_rest) = screen.press("");
    subject.report(
        "workbench at rest",
        at_rest,
        "plain compile",
        plain,
        &format!("{} MiB", memory()),
    );
    screen.press(&format!("f{function}\n"));
    for (what, keys) in [
        ("code after `opt`", "4"),
        ("the step before", "["),
        ("its diff", "d"),
        ("CFG", "F"),
        ("PHI cycles", "p"),
        ("MIR", "c5"),
        ("the step before, in MIR", "["),
        ("assembly", "6"),
        ("registers", "r"),
        ("chart", "%"),
        ("lines", "S"),
    ] {
        screen.slowest_frame = Duration::ZERO;
        let (seconds, _) = screen.press(keys);
        let more = format!(
            "slowest frame {:.0?}; {} MiB",
            screen.slowest_frame,
            memory()
        );
        subject.report(
            &format!("view: {what}"),
            seconds,
            "plain compile",
            plain,
            &more,
        );
    }
    Ok(())
}
