//! The real binary on a real pseudo-terminal: what it shows, and how it leaves the terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, FromRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::harness::{BINARY, Scratch, newest, phiscope, variant};

struct Pty {
    master: File,
    slave: File,
    child: Child,
    parser: vt100::Parser,
}

impl Pty {
    fn open(file: &str, editor: &str) -> Pty {
        let mut command = Command::new(BINARY);
        command.args([file, "--pipeline", "clang", "--llvm", &newest().to_string()]);
        Pty::of(command, editor)
    }

    fn of(mut command: Command, editor: &str) -> Pty {
        let size = libc::winsize {
            ws_row: 24,
            ws_col: 100,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the pointers are to locals, and the two descriptors are new and ours.
        let [master, slave] = unsafe {
            assert_eq!(
                libc::openpty(&mut master, &mut slave, null_mut(), null(), &size),
                0
            );
            // The copies are closed on exec, so other tests' children do not hold them.
            [master, slave].map(|fd| File::from_raw_fd(fd).try_clone().unwrap())
        };
        let end = || slave.try_clone().unwrap();
        command
            .env_remove("NO_COLOR")
            .env_remove("PHISCOPE_THEME")
            .env("VISUAL", editor)
            .env("COLORTERM", "truecolor");
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            });
        }
        let parser = vt100::Parser::new(24.try_into().unwrap(), 100.try_into().unwrap(), 0);
        let mut pty = Pty {
            master,
            child: command.spawn().unwrap(),
            slave,
            parser,
        };
        pty.expect("1 source");
        assert!(pty.parser.screen().alternate_screen() && !pty.echoes());
        pty
    }

    fn send(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        self
    }

    fn echoes(&self) -> bool {
        use std::os::fd::AsRawFd;
        // SAFETY: the structure is plain numbers, which the call fills in.
        unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.slave.as_raw_fd(), &mut settings), 0);
            settings.c_lflag & libc::ECHO != 0
        }
    }

    #[track_caller]
    fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) -> &mut Self {
        let (deadline, mut bytes) = (Instant::now() + Duration::from_secs(60), [0; 1 << 14]);
        while !done(self) {
            assert!(
                Instant::now() < deadline,
                "still at:\n{}",
                self.parser.screen().contents()
            );
            if poll(
                &mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)],
                20u8,
            ) == Ok(1)
            {
                let count = self.master.read(&mut bytes).unwrap();
                self.parser.process(&bytes[..count]);
            }
        }
        self
    }

    #[track_caller]
    fn expect(&mut self, text: &str) -> &mut Self {
        self.until(|pty| pty.parser.screen().contents().contains(text))
    }

    #[track_caller]
    fn restored(&mut self) -> &mut Self {
        self.until(|pty| {
            let screen = pty.parser.screen();
            let no_mouse = screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None;
            !screen.alternate_screen() && !screen.hide_cursor() && no_mouse && pty.echoes()
        })
    }

    #[track_caller]
    fn ended(&mut self) -> ExitStatus {
        self.restored()
            .until(|pty| pty.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

const KERNEL: &str = "kernel void fill(global int *out) { *out = 1234; }\n";

#[test]
fn a_kernel_is_followed_to_assembly_and_edited() {
    let scratch = Scratch::new();
    let editor = format!(
        "sh {}",
        scratch.file("editor", "read value; sed -i s/1234/$value/ \"$2\"")
    );
    let mut pty = Pty::open(&scratch.file("fill.cl", KERNEL), &editor);
    pty.expect("*out = 1234").send("4").expect("store i32 1234");
    // The answer of a light terminal changes the colours, and is not taken for keys.
    pty.send("\x1b]11;rgb:ffff/ffff/ffff\x1b\\").until(|pty| {
        let title = pty.parser.screen().cell(0, 1).unwrap();
        title.fgcolor() == vt100::Color::Rgb(0x1d, 0x5f, 0xc2)
    });
    pty.expect("store i32 1234")
        .send("6")
        .expect("assembly")
        .send("/0x4d2\r")
        .expect("match 1 of 1");
    pty.send("\x05").restored();
    // Keys that are typed before the editor has started may still go to the workbench.
    std::thread::sleep(Duration::from_millis(500));
    pty.send("4660\n").expect("0x1234");
    assert!(pty.send("q").ended().success());
}

#[test]
fn the_terminal_is_restored_on_every_way_out() {
    let scratch = Scratch::new();
    let file = scratch.file("fill.cl", KERNEL);
    assert!(Pty::open(&file, "").send("\x03").ended().success());
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        assert_eq!(
            Pty::open(&file, "").signal(signal).ended().signal(),
            Some(signal as i32)
        );
    }
    let mut pty = Pty::open(&file, "");
    let status = format!("/proc/{}/status", pty.child.id());
    pty.send("\x1a").restored().until(|_| {
        std::fs::read_to_string(&status)
            .unwrap()
            .contains("(stopped)")
    });
    pty.signal(Signal::SIGCONT).expect("*out = 1234");
    assert!(pty.send("q").ended().success());
}

/// The binary has no way to ask for a panic, so this test runs itself as the workbench.
#[test]
fn the_terminal_is_restored_after_a_panic() {
    const FILE: &str = "PHISCOPE_TEST_PANIC_ON";
    if let Ok(file) = std::env::var(FILE) {
        let variant = variant(&file, &format!("--pipeline clang --llvm {}", newest()));
        std::thread::spawn(move || {
            while std::path::Path::new(&file).exists() {
                std::thread::sleep(Duration::from_millis(10));
            }
            panic!("a job went wrong");
        });
        return phiscope::tui::run(vec![variant].into(), None).unwrap();
    }
    let scratch = Scratch::new();
    let file = scratch.file("fill.cl", KERNEL);
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["restored_after_a_panic", "--nocapture"]);
    command.env(FILE, &file).env("RUST_BACKTRACE", "0");
    let mut pty = Pty::of(command, "");
    std::fs::remove_file(file).unwrap();
    // The message is on the screen that stays, not on the one that is thrown away.
    pty.restored()
        .expect("a job went wrong")
        .expect("internal error above");
    assert!(!pty.ended().success());
}

#[test]
fn with_no_terminal_it_says_what_to_use() {
    let ran = phiscope("samples/saxpy.cl").expect(2);
    assert!(
        ran.err.contains("needs a terminal") && ran.out.is_empty(),
        "{}",
        ran.err
    );
}

#[test]
fn the_config_file_rebinds_a_key() {
    let scratch = Scratch::new();
    let config = scratch.file("config.toml", "[keys]\ngo-assembly = ['x']\nquit = ['Q']");
    let mut command = Command::new(BINARY);
    command
        .arg("samples/saxpy.cl")
        .env("PHISCOPE_CONFIG", config);
    let mut pty = Pty::of(command, "true");
    pty.expect("x asm").send("qx").expect("s_load").send("Q");
    pty.until(|pty| pty.child.try_wait().unwrap().is_some());
}
