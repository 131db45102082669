package environ

import (
	"slices"
	"strings"
)

// Variables that OATS sets on its own processes.
const (
	// RunMark names the command on whose behalf a subprocess runs.
	RunMark = "OATS_RUN"
	// SessionMark names the session to which a process belongs.
	SessionMark = "OATS_SESSION"
	// Detached marks a daemon or a holder. They outlive whoever started them,
	// so stopping an agent spares them even when they descend from it.
	Detached = "OATS_DETACHED"
)

// In these lists a trailing * matches any ending.
const (
	basics = "PATH HOME USER LOGNAME SHELL TMPDIR TZ LANG LANGUAGE LC_* XDG_* GORACE GOCOVERDIR"

	shared = "COLORTERM EDITOR VISUAL PAGER NO_COLOR SSH_AUTH_SOCK GNUPGHOME " +
		"HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy " +
		"SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO " +
		"GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL " +
		"GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GIT_SSH GIT_SSH_COMMAND " +
		"GOPATH GOROOT GOBIN GOCACHE GOMODCACHE GOFLAGS GOPRIVATE GOTOOLCHAIN CARGO_HOME RUSTUP_HOME " +
		"JAVA_HOME GRADLE_USER_HOME MAVEN_HOME ANDROID_HOME DOTNET_ROOT SDKMAN_DIR DEVELOPER_DIR SDKROOT " +
		"NVM_DIR NVM_BIN PNPM_HOME BUN_INSTALL VOLTA_HOME DENO_DIR FNM_DIR PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX " +
		"GEM_HOME GEM_PATH RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR HOMEBREW_PREFIX NIX_PATH NIX_PROFILES " +
		"NIX_SSL_CERT_FILE PKG_CONFIG_PATH"

	identity = "OATS_INSTANCE OATS_INSTANCE_HOME OATS_HOME OATS_AGENT OATS_SOUL OATS_EVENT OATS_EVENT_ID OATS_EVENT_FILE OATS_CAPABILITY OATS_LAYER " +
		"OATS_LEVEL OATS_CONTEXT OATS_WORKSPACE OATS_ROOT OATS_TEAM_* OATS_SETTINGS OATS_META OATS_TASK OATS_TASK_FILE " +
		"OATS_REPO OATS_BRANCH OATS_WORK OATS_RUNTIME OATS_KIND OATS_BACKEND OATS_MODEL OATS_COMMIT* OATS_OPERATION " +
		"OATS_SIGNAL_SOCKET OATS_CONVERSATION OATS_SUMMARY_FILE OATS_RESUME " +
		"OATS_CLI_BIN PI_AGENT_INSTANCE PI_AGENT_HOME PI_AGENTS_ROOT " + RunMark + " " + SessionMark + " " + Detached

	nesting = "CLAUDECODE CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SSE_PORT CLAUDE_CODE_SESSION_ID CLAUDE_CODE_CHILD_SESSION " +
		"CODEX_SANDBOX* CODEX_THREAD_ID CODEX_SESSION_ID TMUX TMUX_PANE STY HERDR_*"

	// Git exports these to its own hooks. They would aim any git that we or a
	// capability run at the caller's repository and index.
	gitContext = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX GIT_NAMESPACE GIT_OBJECT_DIRECTORY " +
		"GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_REFLOG_ACTION GIT_AUTHOR_DATE GIT_COMMITTER_DATE"
)

func matcher(lists ...string) func(name string) bool {
	patterns := strings.Fields(strings.Join(lists, " "))
	return func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return name == pattern || open && strings.HasPrefix(name, prefix)
		})
	}
}

// Scrubbed keeps only the basics. The daemon and the holders start with it.
func (e Env) Scrubbed() Env { return e.Keep(matcher(basics)) }

// Anonymous drops the caller's instance identity and git context.
func (e Env) Anonymous() Env {
	dropped := matcher(identity, gitContext)
	return e.Keep(func(name string) bool { return !dropped(name) })
}

// ForAgent applies the allow-list, widened by the given names. Identity and
// nested-session markers never pass, whatever is named.
func (e Env) ForAgent(also ...string) (passed Env, withheld []string) {
	allowed, nested := matcher(append([]string{basics, shared}, also...)...), matcher(nesting)
	passed = e.Anonymous().Keep(func(name string) bool { return allowed(name) && !nested(name) })
	// A launch sets these anew, and a shell its own.
	names := append(passed.Names(), "TERM", "PWD", "OLDPWD", "SHLVL", "_", "OATS_HOME_DIR")
	return passed, slices.DeleteFunc(e.Names(), func(name string) bool { return slices.Contains(names, name) })
}
