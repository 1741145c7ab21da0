"""The one table of settings. `backup_dir` is `ZMEM_BACKUP_DIR` in the environment."""

from __future__ import annotations

from typing import NamedTuple

from zmem.model.errors import Refused


class Setting(NamedTuple):
    """One setting's default, which also gives its type, and its line in the help."""

    default: str | float | bool
    help: str
    choices: tuple[str, ...] = ()
    secret: bool = False


_EMBEDDERS = ("local", "openai", "ollama")
_CLOUDS = ("openai", "deepseek", "ollama", "claude", "codex")
SETTINGS = {
    "data": Setting("", "The data directory. Default: `~/.zmem`."),
    "store": Setting("", "The store's file. Default: `store.sqlite` in the data directory."),
    "core_md": Setting("", "The always-on rules. Default: `core.md` beside the store."),
    "models_dir": Setting("", "Where the embedding model is. Default: `models` beside the store."),
    "backup_dir": Setting("", "Where backups go. Default: `backups` beside the store."),
    "python": Setting("", "The interpreter that has the optional packages. `zmem setup` records it."),
    "host": Setting("", "The host whose hooks are calling, where the hook command does not say."),
    "proxy_forge_host": Setting("github.com", "The forge behind a loopback git proxy; empty turns the rewrite off."),
    "ns_migration_map": Setting("", "A JSON object of old namespace to new. Each pair is read as one namespace."),
    "opt_in": Setting(False, "Work only in projects where `zmem on` has been run."),
    "ctx_budget": Setting(9000, "The most bytes that one hook injects."),
    "session_budget": Setting(40_000, "The most bytes injected with prompts between two compactions."),
    "cross_project": Setting(False, "Also inject other projects' memories, when the match is very strong."),
    "capture_mode": Setting("auto", "`auto` redacts secrets; the others keep them.", ("manual", "reviewed", "auto")),
    "show_recalled": Setting(True, "Show the user one line for what was recalled or stopped."),
    "capture_feedback": Setting(False, "Tell the user each time that a correction is queued."),
    "convention_interval": Setting(
        10, "After this many edits, or a commit, remind the agent once of conventions; 0: never."
    ),
    "reflect_turn": Setting(
        False, "After an unfixed failure, force one more turn to save a lesson. It replaces the answer."
    ),
    "tier0": Setting(
        "native", "`zmem` injects the project's AGENTS.md, for a host that does not load it.", ("native", "zmem")
    ),
    "skills_dirs": Setting("", "Where `promote` installs skills, separated as in PATH. Default: each host's folder."),
    "promotion_review_dir": Setting(
        "", "Where it writes them for review. Default: `promotion-candidates` beside the store."
    ),
    "dedup_threshold": Setting(0.65, "The cosine from which `add` names a stored memory as a near match."),
    "embeddings": Setting(True, "Recall by meaning too, where the model is installed."),
    "embedder": Setting("local", "`local` is the downloaded model; `openai` is any compatible endpoint.", _EMBEDDERS),
    "embedder_url": Setting("", "The endpoint, such as `https://HOST/v1`. For Ollama the default is `OLLAMA_HOST`."),
    "embedder_model": Setting("", "The endpoint's model."),
    "embedder_key": Setting("", "The endpoint's API key.", secret=True),
    "model_url": Setting("", "A mirror of the model's repository, for `zmem model download`."),
    "model_autodownload": Setting(False, "Let background upkeep download the model if it is missing."),
    "daemon": Setting(True, "Keep the model warm in a background process."),
    "daemon_idle_seconds": Setting(3600.0, "The daemon exits after this long without a request."),
    "bg_log": Setting(True, "Log background upkeep in `zmem-bg.log`. Errors are always logged."),
    "backup_interval_days": Setting(1.0, "How old the last backup must be for `backup --if-due` to run."),
    "backup_retention": Setting(7, "How many backups to keep; 0 keeps all."),
    "consolidate_threshold": Setting(0.80, "The cosine from which `consolidate` compares two memories."),
    "consolidate_lexical_threshold": Setting(0.60, "The same by word overlap, without embeddings."),
    "consolidate_min_interval_days": Setting(7.0, "`consolidate` waits this long between runs, unless the store grew."),
    "consolidate_growth_threshold": Setting(0.20, "The growth in live memories that ends that wait."),
    "sentinel_sweep_days": Setting(7.0, "`sweep` removes session state older than this."),
    "sync_remote": Setting("", "The git repository of `zmem sync`, which records it."),
    "history_import": Setting(False, "Import the hosts' sessions as episodes, in the background after sessions."),
    "episode_retention_days": Setting(0.0, "An import erases episodes that ended longer ago than this; 0 keeps all."),
    "follow_notes": Setting(False, "Follow the rule files and the hosts' own memories in every project."),
    "last_session_line": Setting(True, "At session start, name the last unfinished session in one line."),
    "brief_at_start": Setting(False, "At session start, inject the project's brief, once `zmem brief` has made it."),
    "llm_mode": Setting("off", "Which language models zmem may use.", ("off", "local", "cloud", "hybrid")),
    "llm_local_provider": Setting("ollama", "`openai` is any compatible server.", ("ollama", "openai")),
    "llm_local_model": Setting("", "The local model."),
    "llm_local_url": Setting("", "Its server, on loopback. For Ollama the default is `OLLAMA_HOST`."),
    "llm_local_key": Setting("", "That server's API key, if it wants one.", secret=True),
    "llm_local_context": Setting(8192, "The local model's window, in tokens."),
    "llm_cloud_provider": Setting("openai", "`claude` and `codex` are your own CLIs, with their logins.", _CLOUDS),
    "llm_cloud_model": Setting("", "The cloud model. For a CLI the default is its own."),
    "llm_cloud_url": Setting("", "Its endpoint, such as `https://HOST/v1`. The CLIs and `deepseek` need none."),
    "llm_cloud_key": Setting("", "That endpoint's API key.", secret=True),
    "llm_cloud_context": Setting(64_000, "The cloud model's window, in tokens."),
    "llm_strong_model": Setting("", "The cloud provider's model for episodes of 100 turns or more."),
    "llm_prices": Setting("", "A JSON object of model to its `input`, `cached` and `output` dollars a million tokens."),
    "llm_cap": Setting(0.0, "Paid calls stop at this many dollars in a calendar month (UTC); 0: no cap."),
    "llm_deadline": Setting(300.0, "The seconds that one answer may take, retries included."),
    "dream_auto": Setting(False, "Run `zmem dream` in the background when it is due."),
    "dream_since": Setting("", "Automatic runs skip episodes that ended before this UTC date, such as `2027-01-31`."),
    "dream_interval_hours": Setting(24.0, "It is due this long after the last run."),
    "dream_idle_minutes": Setting(30.0, "It is due once the sessions have been quiet for this long."),
    "dream_pending": Setting(10, "It is due once this many episodes are waiting."),
    "dream_accept_verified": Setting(False, "Accept a dream's verified memories without review."),
    "url": Setting("", "A `zmem serve` that hooks and commands use in place of the local store."),
    "url_namespaces": Setting("", "Keep only these on that server: namespaces or `prefix*`, separated by commas."),
    "url_deadline": Setting(0.6, "The seconds that a hook waits for that server, in all."),
    "token": Setting("", "The token for that server. Default: `mcp_token`.", secret=True),
    "ca_file": Setting("", "The certificate that signed that server's, if the system does not trust it."),
    "database": Setting("", "A PostgreSQL address, to use in place of the store's file.", secret=True),
    "mcp_token": Setting("", "A token that `zmem serve` accepts, for reading and writing everywhere.", secret=True),
    "mcp_token_file": Setting("", "A file that holds that token."),
    "mcp_allow_insecure_bind": Setting(False, "Let `zmem serve` listen on every interface."),
    "mcp_max_concurrent": Setting(8, "The requests that the server works on at once."),
    "mcp_max_waiting": Setting(256, "The requests that may wait their turn; more get 429."),
    "mcp_queue_timeout_s": Setting(10.0, "How long one may wait before it gets 503."),
}
_FLAGS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def setting_name(key: str) -> str:
    """Return the setting's name for a key as people write it: `ZMEM_BACKUP_DIR` and `backup-dir` are `backup_dir`."""
    return key.strip().lower().replace("-", "_").removeprefix("zmem_")


def convert(name: str, raw: object) -> str | float | bool:
    """Return a value from the environment or a file as the type of the setting's default, or raise `Refused`."""
    default, choices = SETTINGS[name].default, SETTINGS[name].choices
    text = str(raw).strip()
    if isinstance(default, bool):
        if text.lower() in _FLAGS:
            return _FLAGS[text.lower()]
        wanted = "1 or 0"
    elif choices:
        if text.lower() in choices:
            return text.lower()
        wanted = "one of " + ", ".join(choices)
    elif isinstance(default, str):
        return text
    else:
        try:
            if 0 <= float(text) < 1e12:
                return type(default)(float(text))
        except ValueError:
            pass
        wanted = "a number, 0 or more"
    raise Refused(f"the setting {name} (ZMEM_{name.upper()}) is {text[:40]!r}; it must be {wanted}")
