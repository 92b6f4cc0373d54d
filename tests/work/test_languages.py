"""Each language builds and tests a small project under the default profile, with its usual tool."""

import json

PYTHON_TEST = """
import getpass, multiprocessing, os, pty, sqlite3, unittest
from multiprocessing import shared_memory

class Everyday(unittest.TestCase):
    def test_processes(self):
        with multiprocessing.get_context("forkserver").Pool(2) as pool:
            self.assertEqual(pool.map(abs, [-1, -2]), [1, 2])
        shared_memory.SharedMemory(create=True, size=4096).unlink()

    def test_a_terminal(self):
        self.assertTrue(os.ttyname(pty.openpty()[1]).startswith("/dev/pts/"))

    def test_a_database(self):
        mode = sqlite3.connect("test.db").execute("pragma journal_mode=wal").fetchone()
        self.assertEqual(mode, ("wal",))
"""

NODE_TEST = """
import assert from "node:assert";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { Worker } from "node:worker_threads";
import greeting from "greeting";

const server = http.createServer((_, response) => response.end(greeting)).listen(0);
await once(server, "listening");
assert.equal(await (await fetch(`http://localhost:${server.address().port}`)).text(), "hello");
const change = once(fs.watch("."), "change");
new Worker("require('fs').writeFileSync('made', '')", { eval: true });
assert.equal((await change)[1], "made");
console.log("passed");
process.exit();
"""

GO_PROGRAM = """
package main

// static int twice(int n) { return 2 * n; }
import "C"

func main() {
    answers := make(chan C.int)
    go func() { answers <- C.twice(21) }()
    println(<-answers)
}
"""

RUST_TEST = """
#[test]
fn starts_a_program_from_a_thread() {
    let echo = || std::process::Command::new("echo").arg("hello").output().unwrap();
    assert_eq!(std::thread::spawn(echo).join().unwrap().stdout, b"hello\\n");
}
"""

JAVA_PROGRAM = """
import java.net.*;

public class Main {
    public static void main(String[] words) throws Exception {
        var server = new ServerSocket(0);
        var client = new Socket("localhost", server.getLocalPort());
        var jcmd = new ProcessBuilder("jcmd", "" + ProcessHandle.current().pid(), "VM.uptime");
        server.accept().getOutputStream().write(42 + jcmd.start().waitFor());
        System.out.println(client.getInputStream().read());
    }
}
"""


def test_python(box):
    box.write("test_everyday.py", PYTHON_TEST)
    script = "python3 -m venv --without-pip .venv; .venv/bin/python -m unittest 2>&1"
    assert "Ran 3 tests" in box.inside(script)


def test_node(box, using):
    using("node", "npm")
    box.write("greeting/package.json", json.dumps({"name": "greeting", "version": "1.0.0"}))
    box.write("greeting/index.js", "module.exports = 'hello'")
    box.write("package.json", json.dumps({"scripts": {"test": "node test.mjs"}}))
    box.write("test.mjs", NODE_TEST)
    assert "passed" in box.inside("npm install --offline ./greeting; npm test")


def test_go(box, using):
    """It imports little, since a new home has no build cache and all of that is compiled."""
    using("go", "gcc")
    box.write("main.go", GO_PROGRAM)
    script = "go mod init example.com/m; go run -gcflags='all=-N -l' . 2>&1"
    assert box.inside(script) == "42\n"


def test_rust(box, using):
    using("cargo")
    box.write("lib.rs", RUST_TEST)
    script = "cargo new -q --lib demo; cp lib.rs demo/src; cd demo; cargo test"
    assert "1 passed" in box.inside(script)


def test_java(box, using):
    using("java", "javac", "jar", "jcmd")
    box.write("Main.java", JAVA_PROGRAM)
    assert box.inside("javac Main.java; jar cfe m.jar Main Main.class; java -jar m.jar") == "42\n"
