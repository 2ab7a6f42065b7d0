"""What the notes say of the commands that were run."""

import pytest

from tests.context.test_carrying_on import notes
from tests.support.chats import shell, step


def ran(command, output="", code=0, **more):
    return step("bash", f"Exit code: {code}\n{output}", command=command, **more)


def failures(*chats):
    return notes(*chats).partition("Failed when last tried:")[2]


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("cd backend && npm test", "cd frontend && npm test"),
        ("cd /shop/backend && npm test", "cd /shop/frontend && npm test"),
        ("cd /shop && npm test", "cd /shop && cd frontend && npm test"),
        ("cargo test", "cargo test --lib"),
        ("python -m pytest", "python -m pytest -k pay"),
        ("cargo test", "cargo test --no-run"),
        ("pytest tests/test_pay.py", "pytest --collect-only -q"),
        ("pytest --ignore=tests/a.py", "pytest --ignore=tests/b.py"),
        ("go test ./...", "go test -run=TestOne ./..."),
        ("mvn package", "mvn package -Dmaven.test.skip=true"),
        ("make release", "SKIP_TESTS=1 make release"),
        ("make release", "make release -n"),
        ("kubectl apply -f app.yaml", "kubectl apply -f app.yaml --dry-run=client"),
    ],
)
def test_a_pass_elsewhere_or_over_less_leaves_the_failure(failed, passed):
    assert "Error: no" in failures(*ran(failed, "Error: no", 1), *ran(passed))


@pytest.mark.parametrize(
    ("failed", "passed"),
    [
        ("cd backend && npm test", "npm test"),
        ("npm test", "cd /shop && npm test"),
        ("cd backend && npm test", "cd '/shop/backend/' && npm test"),
        ("cd backend && npm test", "cd frontend && npm test && cd ../backend && npm test"),
        ("cargo test --lib", "cargo test"),
        ("cargo test --lib", "cargo fmt && cargo test --lib -q"),
        ("pytest", "pytest -n 4"),
        ("cd /shop/pay && go test ./...", "cd /shop && go test ./..."),
        ("yarn install", "yarn install --ignore-engines"),
        ("make", "make -k"),
        ("pytest", "pytest --lf"),
        ("npm install", "npm install --legacy-peer-deps"),
    ],
)
def test_a_pass_of_the_same_ends_the_failure(failed, passed):
    earlier = ran(failed, "Error: no", 1)
    assert failures(*earlier) and not failures(*earlier, *ran(passed))


def test_each_folder_keeps_its_own_outcome():
    backend = ran("npm test", "Error: no", 1, workdir="/shop/backend")
    frontend = ran("npm test", "Error: other", 1, workdir="/shop/frontend")
    listed = failures(*backend, *frontend, *ran("cd /shop/frontend && npm test"), *ran("npm test"))
    assert "- cd /shop/backend && npm test -> exit 1: Error: no" in listed and "other" not in listed


def test_a_change_of_folder_holds_for_the_next_command():
    both = [*ran("cd /shop/backend && npm test", "Error: no", 1), *ran("cd /shop/frontend && npm test")]
    assert failures(*both, *ran("npm test")) and not failures(*both, *ran("cd ../backend"), *ran("npm test"))


def test_a_command_that_fails_now_no_longer_worked():
    assert "that worked" not in notes(*ran("pytest -q", "41 passed"), *ran("pytest", "1 failed", 1))
    assert "41 passed" in notes(*ran("pytest a.py", "41 passed"), *ran("pytest", "1 failed", 1))


def test_ok_is_said_only_of_a_known_status():
    state = notes(*ran("make lint"), *ran("make docs | tail"), *shell("make site"))
    assert "- make lint -> ok\n- make docs | tail -> status unknown\n- make site -> status unknown" in state


def test_a_command_that_gives_up_with_no_status_has_not_worked():
    gave_up = shell("docker compose up", "Cannot connect to the Docker daemon.")
    state = notes(*ran("docker compose up", "Error: no", 1), *gave_up)
    assert "that worked" not in state and "Error: no" in state
    assert "that worked" in notes(*ran("make site", "Cannot find a cache, so none is used."))
