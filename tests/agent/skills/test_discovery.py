from skilltrial.agent.skills.discovery import discover, find_skill_folders, usual_skills_dirs


def test_search_finds_each_skill_once(tmp_path, write_skill):
    root = tmp_path / "repo"
    wanted = [write_skill(root / ".claude/skills", "a"), write_skill(root / "x/y/z/skills", "b")]
    for skipped in (".git", "node_modules/p", "env/lib", ".claude/skills/a/examples"):
        write_skill(root / skipped, "no")
    (root / "env/pyvenv.cfg").touch()
    links = {"again": wanted[0], "up": root, "loop": "loop", "dangling": "nowhere", "outside": tmp_path}
    for name, target in {**links, "linked": write_skill(tmp_path / "elsewhere", "c")}.items():
        (root / name).symlink_to(target)
    assert find_skill_folders(root) == sorted([*wanted, root / "linked"])


def test_the_nearest_skill_of_a_name_wins(tmp_path, write_skill):
    project, home = tmp_path / "repo/app", tmp_path / "home"
    (tmp_path / "repo/.git").mkdir(parents=True)
    wanted = [
        write_skill(project / ".claude/skills", "a"),
        write_skill(project / ".agents/skills", "b"),
        write_skill(project.parent / ".claude/skills", "c"),
        write_skill(home / ".agents/skills", "d"),
    ]
    shadowed = write_skill(home / ".claude/skills", "a")
    (home / ".claude/skills/b").symlink_to(wanted[1])
    write_skill(tmp_path / ".claude/skills", "above-the-repository")
    installed = discover(usual_skills_dirs(project, home))
    assert ([skill.folder for skill in installed.skills], installed.shadowed) == (wanted, [shadowed])
