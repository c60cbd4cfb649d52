//! `spar completions`

use clap::CommandFactory;
use clap_complete::Shell;

use super::{
    Cli,
    output::{Exit, print},
};
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  spar completions bash > ~/.local/share/bash-completion/completions/spar
  spar completions zsh > \"${fpath[1]}/_spar\"
  spar completions fish > ~/.config/fish/completions/spar.fish

Create the folder first, if it is not there.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "spar", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|_| Exit::Success)
}
