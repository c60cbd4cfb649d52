//! The skill that lets a user's own agent hand work to spar.

pub const TEXT: &str = include_str!("skill.md");

/// Where Claude Code and Codex look for it, from the repository's root.
pub const PATHS: [&str; 2] = [".claude/skills/spar/SKILL.md", ".agents/skills/spar/SKILL.md"];
