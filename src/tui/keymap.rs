//! Every command, its keys and its words, in one table.
//!
//! The [`Command`] enum, key dispatch, the help and the palette are all made from the rows below,
//! so they cannot disagree. A section that names views applies only while one of them is shown,
//! and then its keys win over the others. A key with a space in it is two keys in a row.

use std::sync::OnceLock;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// One row of the table.
#[derive(Clone)]
pub struct Binding {
    pub command: Command,
    pub section: &'static str,
    /// The views in which the row applies; all of them if empty.
    pub views: &'static [&'static str],
    pub keys: &'static [&'static str],
    pub help: &'static str,
}

macro_rules! keymap {
    ($($section:literal in $views:tt { $($command:ident $keys:tt $help:literal,)* })*) => {
        /// What the user asks for, by key, mouse or palette.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Command { $($(#[doc = $help] $command,)*)* }

        /// The rows, in the order of [`Command`].
        pub const DEFAULTS: &[Binding] = &[$($(Binding {
            command: Command::$command,
            section: $section,
            views: &$views,
            keys: &$keys,
            help: $help,
        },)*)*];
    };
}

keymap! {
    "Steps" in [] {
        NextStep          ["]", "J"]               "Next step",
        PreviousStep      ["[", "K"]               "Previous step",
        NextStage         [">"]                    "Next stage",
        PreviousStage     ["<"]                    "Previous stage",
        GoSource          ["1"]                    "Source",
        GoPreprocessed    ["2"]                    "Preprocessed source",
        GoIr              ["3"]                    "IR from the front end",
        GoOpt             ["4"]                    "IR after the middle end",
        GoCodegen         ["5"]                    "MIR after codegen",
        GoAssembly        ["6"]                    "Assembly",
        FindStep          ["s"]                    "Filter the steps",
        ToggleAllSteps    ["a"]                    "All steps, or changed only",
    }
    "Functions" in [] {
        FindFunction      ["f"]                    "Filter the functions",
        NextFunction      ["}"]                    "Next function",
        PreviousFunction  ["{"]                    "Previous function",
        WholeModule       ["m"]                    "Whole module",
        SortFunctions     ["o"]                    "Change the order",
    }
    "Views" in [] {
        ShowCode          ["c"]                    "Code",
        ShowDiff          ["d"]                    "Diff with the step before",
        ShowSummary       ["V"]                    "Diff with the other variant",
        ShowPasses        ["P"]                    "Where two variants part",
        ShowCfg           ["F"]                    "Control-flow graph",
        ShowPhis          ["p"]                    "PHI cycles",
        ShowLines         ["S"]                    "Source, IR and assembly",
        ShowRegisters     ["r"]                    "Registers and occupancy",
        ShowChart         ["%"]                    "Size and time by step",
        ShowRun           ["I"]                    "Run the kernel",
        ShowNotes         ["i"]                    "Notes, errors and failures",
        ShowFailure       ["!"]                    "The failure, looked into",
        ShowBisect        ["g b"]                  "Bisect the failure",
        ShowReduce        ["g m"]                  "Minimise the failure",
        ShowMatrix        ["M"]                    "Matrix of files and variants",
        ShowDoctor        ["g o"]                  "Check OpenCL and the LLVMs",
        NextView          ["t"]                    "Next view",
        PreviousView      ["T"]                    "Previous view",
        NextPane          ["tab"]                  "Next pane",
        PreviousPane      ["shift-tab"]            "Previous pane",
        Zoom              ["z"]                    "Hide or show the lists",
        WidenLists        ["ctrl-right"]           "Widen the lists",
        NarrowLists       ["ctrl-left"]            "Narrow the lists",
    }
    "Find" in [] {
        Search            ["/"]                    "Search in this pane",
        NextMatch         ["n"]                    "Next match",
        PreviousMatch     ["N"]                    "Previous match",
        SearchWord        ["*"]                    "Search for this word",
        Open              ["enter"]                "Open; in code, definition",
        Definition        ["g d", "ctrl-]"]        "Go to the definition",
        Uses              ["u", "g r"]             "List the uses",
        Back              ["backspace", "ctrl-o"]  "Go back",
        Forward           ["ctrl-n"]               "Go forward again",
        GoLine            ["ctrl-g"]               "Go to a line or a #step",
        NextProblem       ["e"]                    "Next error or failure",
        PreviousProblem   ["E"]                    "Previous error or failure",
    }
    "Diff" in ["Diff", "Versus", "Parting"] {
        NextChange        [")"]                    "Next change",
        PreviousChange    ["("]                    "Previous change",
        ToggleFolds       ["Z"]                    "Fold unchanged lines or not",
        ToggleSides       ["|"]                    "Side by side, or unified",
        ToggleMinor       ["~"]                    "All changes, or code only",
    }
    "Two variants" in ["Versus", "Parting"] {
        ChooseClasses     ["x"]                    "Choose what is a difference",
        FeedSameIr        ["="]                    "Start both from the same IR",
    }
    "Parting" in ["Parting"] {
        GoParting         ["."]                    "Go to where they part",
    }
    "Failure" in ["Failure"] {
        GoFault           ["."]                    "Go to the step at fault",
        GoFaultSource     ["s"]                    "Go to its source line",
        GoFaultCycle      ["p"]                    "Go to its cycle or loop",
        WriteReport       ["w"]                    "Write a report folder",
    }
    "Bisect and reduce" in ["Failure", "Bisect", "Reduce"] {
        BisectFailure     ["b"]                    "Find the step behind it",
        ReduceFailure     ["r"]                    "Reduce it into a new file",
    }
    "Reduce" in ["Reduce"] {
        OpenResult        ["o"]                    "Open the result",
    }
    "Matrix" in ["Matrix"] {
        NextFailing       [")", "e"]               "Next cell that fails",
        PreviousFailing   ["(", "E"]               "Previous such cell",
        OnlyFailing       ["~"]                    "All lines, or failing only",
    }
    "Passes" in [] {
        SwitchOff         ["-"]                    "Compile without this pass",
        SwitchOn          ["+"]                    "Switch a pass on again",
    }
    "Blame" in [] {
        Blame             ["B"]                    "The step that introduced this",
        BlameEarlier      ["g ["]                  "Where the search last turned",
        BlameLater        ["g ]"]                  "Where the search next turns",
    }
    "CFG" in ["CFG"] {
        ZoomIn            ["+", "="]               "Dots, names, instructions",
        ZoomOut           ["-"]                    "Instructions, names, dots",
        NextOverlay       ["O"]                    "Dominators, loops, divergence",
        FoldLoop          ["Z"]                    "Fold or unfold this loop",
        FoldLoops         ["A"]                    "Fold or unfold all loops",
        FocusBlock        ["."]                    "Only the blocks near this one",
        NextMarked        [")"]                    "Next changed or broken block",
        PreviousMarked    ["("]                    "Previous such block",
        ToggleGraphChanges ["~"]                   "Show or hide the changes",
        ToggleMinimap     ["M"]                    "Show or hide the minimap",
        PanLeft           ["H"]                    "Pan left",
        PanRight          ["L"]                    "Pan right",
        ExportGraph       ["W"]                    "Write as SVG, DOT or text",
    }
    "Lines" in ["Lines"] {
        NextLit           [")"]                    "Next line from this source",
        PreviousLit       ["("]                    "Previous line from it",
    }
    "Regs" in ["Regs"] {
        GoPeak            [")"]                    "Where most registers are live",
    }
    "Run" in ["Run"] {
        NextMismatch      [")"]                    "Next wrong value",
        PreviousMismatch  ["("]                    "Previous wrong value",
        NextTest          ["."]                    "Next launch",
        PreviousTest      [","]                    "Previous launch",
        PickWorkItem      ["@"]                    "Follow a work-item by its id",
        TogglePath        ["|"]                    "Its values, or its path",
        OpenLaunch        ["L"]                    "Open a launch file",
        ToggleWave        ["x"]                    "Step a wave in the assembly",
        ToggleBreakpoint  ["O"]                    "Set or drop a breakpoint",
        NextNotation      ["~"]                    "Hex, integers or floats",
    }
    "Preprocessor" in [] {
        ToggleComments    ["C"]                    "Keep or drop comments",
        ToggleLineMarkers ["L"]                    "Keep or drop line markers",
        ToggleDefines     ["D"]                    "Keep or drop #defines",
    }
    "Move" in [] {
        Down              ["j", "down"]            "Down",
        Up                ["k", "up"]              "Up",
        Left              ["h", "left"]            "Left",
        Right             ["l", "right"]           "Right",
        NextWord          ["w", "shift-right"]     "Next word",
        PreviousWord      ["b", "shift-left"]      "Previous word",
        LineStart         ["0", "^"]               "Start of the line",
        LineEnd           ["$"]                    "End of the line",
        HalfPageDown      ["ctrl-d"]               "Half a page down",
        HalfPageUp        ["ctrl-u"]               "Half a page up",
        PageDown          ["pgdn", "ctrl-f", "space"] "A page down",
        PageUp            ["pgup", "ctrl-b"]       "A page up",
        Top               ["g g", "home"]          "Top",
        Bottom            ["G", "end"]             "Bottom",
    }
    "File" in [] {
        Edit              ["ctrl-e"]               "Open the input in $EDITOR",
        Recompile         ["R"]                    "Compile again",
        StopCompile       ["X"]                    "Stop the compile",
        PickVariant       ["v"]                    "Choose a variant or an LLVM",
        TryEveryLlvm      ["g v"]                  "Try it on every LLVM",
        CopyLine          ["y"]                    "Copy the line",
        CopyAll           ["Y"]                    "Copy all that is shown",
        CopyRecipe       ["g y"]                  "Copy its command line",
        Save              ["W"]                    "Save it to a file",
    }
    "Workbench" in [] {
        Help              ["?", "f1"]              "Help",
        Palette           [":", "ctrl-p"]          "Command palette",
        Cancel            ["esc"]                  "Drop a search, filter or job",
        SwitchTheme       []                       "Switch the colours",
        Redraw            ["ctrl-l"]               "Draw the screen again",
        Suspend           ["ctrl-z"]               "Suspend",
        Quit              ["q", "ctrl-c"]          "Quit",
    }
}

static CONFIGURED: OnceLock<Vec<Binding>> = OnceLock::new();

/// Lays the config file's keys over the table.
pub fn configure() -> anyhow::Result<()> {
    let table = super::rebind::apply(&crate::config::get().keys)?;
    CONFIGURED.get_or_init(|| table);
    Ok(())
}

/// The rows, in the order of [`Command`].
pub fn bindings() -> &'static [Binding] {
    CONFIGURED.get().map_or(DEFAULTS, Vec::as_slice)
}

impl Command {
    pub fn binding(self) -> &'static Binding {
        &bindings()[self as usize]
    }

    /// The key to name in a hint.
    pub fn key(self) -> &'static str {
        self.binding().keys.first().copied().unwrap_or(":")
    }
}

impl Binding {
    /// Whether one key cannot serve both rows.
    pub fn meets(&self, other: &Binding) -> bool {
        let both_global = self.views.is_empty() && other.views.is_empty();
        both_global || self.views.iter().any(|view| other.views.contains(view))
    }

    pub fn applies_in(&self, view: &str) -> bool {
        self.views.is_empty() || self.views.contains(&view)
    }
}

/// The command that `keys` gives while `view` is shown.
pub fn lookup(keys: &str, view: &str) -> Option<Command> {
    bindings()
        .iter()
        .filter(|row| row.applies_in(view) && row.keys.contains(&keys))
        .min_by_key(|row| row.views.is_empty())
        .map(|row| row.command)
}

/// The keys that may follow `first`, each with its row.
pub fn continuations(first: &str, view: &str) -> Vec<(&'static str, &'static Binding)> {
    let rows = bindings().iter().filter(|row| row.applies_in(view));
    rows.flat_map(|row| row.keys.iter().map(move |keys| (keys, row)))
        .filter_map(|(keys, row)| Some((keys.strip_prefix(first)?.strip_prefix(' ')?, row)))
        .collect()
}

/// A key's name as the table spells it.
pub fn name(key: KeyEvent) -> String {
    let control = key.modifiers.contains(KeyModifiers::CONTROL);
    let base = match key.code {
        KeyCode::Char(' ') => "space".into(),
        // Terminals send Ctrl-] as the byte that crossterm takes for Ctrl-5.
        KeyCode::Char('5') if control => "]".into(),
        KeyCode::Char(c) => c.to_string(),
        KeyCode::BackTab => return "shift-tab".into(),
        KeyCode::Backspace => "backspace".into(),
        KeyCode::Enter => "enter".into(),
        KeyCode::Delete => "delete".into(),
        KeyCode::PageDown => "pgdn".into(),
        KeyCode::PageUp => "pgup".into(),
        code => code.to_string().to_lowercase(),
    };
    let shift = key.modifiers.contains(KeyModifiers::SHIFT) && key.code.as_char().is_none();
    let alt = key.modifiers.contains(KeyModifiers::ALT);
    let prefixes = [(control, "ctrl-"), (alt, "alt-"), (shift, "shift-")];
    let held = prefixes.iter().filter(|(held, _)| *held);
    held.map(|(_, prefix)| *prefix).collect::<String>() + &base
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice_or_hides_a_longer_one() {
        for (index, row) in bindings().iter().enumerate() {
            for other in &bindings()[index + 1..] {
                let meet = row.meets(other);
                let shared = row.keys.iter().any(|key| other.keys.contains(key));
                assert!(!(meet && shared), "{:?}, {:?}", row.command, other.command);
            }
            let view = row.views.first().copied().unwrap_or_default();
            for key in row.keys {
                assert!(continuations(key, view).is_empty(), "{key}");
            }
        }
    }

    #[test]
    fn keys_reach_their_commands() {
        let press = |code, modifiers, view| lookup(&name(KeyEvent::new(code, modifiers)), view);
        let (none, shift) = (KeyModifiers::NONE, KeyModifiers::SHIFT);
        assert_eq!(press(KeyCode::Down, none, ""), Some(Command::Down));
        assert_eq!(press(KeyCode::Esc, none, ""), Some(Command::Cancel));
        assert_eq!(press(KeyCode::F(1), none, ""), Some(Command::Help));
        assert_eq!(press(KeyCode::Char('G'), shift, ""), Some(Command::Bottom));
        assert_eq!(press(KeyCode::Right, shift, ""), Some(Command::NextWord));
        assert_eq!(press(KeyCode::Char(')'), none, "Code"), None);
        assert_eq!(
            press(KeyCode::Char(')'), none, "Diff"),
            Some(Command::NextChange)
        );
    }
}
