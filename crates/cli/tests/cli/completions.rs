//! `locus completions`

use tokio::process::Command;

use crate::world::{Run, World};

#[tokio::test]
async fn bash_completes_commands_options_and_values() {
    let world = World::new().await;
    world.write("locus.bash", world.run("completions bash").await.exits(0).stdout);
    for (typed, completed) in [
        ("pins acc", "accept"),
        ("discover --allow-l", "--allow-list"),
        ("resolve --min-trust dn", "dnssec"),
    ] {
        let script = format!(
            r#"source locus.bash; COMP_WORDS=(locus {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _locus locus "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo -n "${{COMPREPLY[@]}}""#
        );
        let run =
            Run::of(Command::new("bash").args(["-c", &script]).current_dir(world.home.path()))
                .await;
        assert_eq!(run.stdout, completed, "{run:?}");
    }
}
