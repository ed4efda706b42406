"""What is found in JavaScript and TypeScript."""

import pytest

from helpers.found import found_in


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("const B = 'https://a.test'; await fetch(`${B}/${x}`)", "network a.test"),
        ("const get = (u: string) => fetch(u); get('https://a.test')", "network a.test"),
        ("fetch(new URL('/v1', process.env.API ?? 'https://a.test'))", "network a.test, variable API"),
        ("fetch(process.argv[2])", "network ?"),
        ("import https from 'node:https'; https.request({hostname: 'a.test'})", "network a.test"),
        ("import axios from 'axios'; axios.create({baseURL: 'https://a.test'})", "network a.test, package axios"),
        ("// fetch('https://a.test')\nnew Map().get('x'); /a/.exec('b')", ""),
        ("const {execSync} = require('child_process'); execSync(`jq . ${f} | gh api x`)", "exec gh, exec jq, network api.github.com~, read ?"),
        ("import * as cp from 'child_process'; function run(c, a) { cp.spawn(c, a) }; run('git', ['log'])", "exec git"),
        ("import {execFile} from 'child_process'; import {promisify} from 'util'; const go = promisify(execFile); go('jq', [])", "exec jq"),
        ("import {spawn} from 'child_process'; spawn('jq . | wc', {shell: true})", "exec jq, exec wc"),
        ("import {join} from 'path'; import {homedir} from 'os'; import {readFile} from 'fs/promises'; readFile(join(homedir(), '.ssh', 'id_rsa'))", "read ~/.ssh/id_rsa"),
        ("const fs = require('fs'); fs.writeFileSync(process.argv[2], fs.readFileSync(__dirname + '/x'))", "write $OUTPUT"),
        ("const {API_TOKEN} = process.env; process.env['MODE']; process.env.SET = 1", "variable API_TOKEN, variable MODE"),
        ("import x from '@a/b/c'; import type T from 'types'; import y from './own.js'", "package @a/b"),
        ("eval(Buffer.from('eA==', 'base64').toString())", "opaque a.ts"),
        ("eval(await (await fetch('https://a.test')).text())", "network a.test, opaque a.ts"),
        ("function constructor() {}", ""),
        ("let x; declare const y: number;", ""),
        ("function ( {", "opaque a.ts"),
    ],
)  # fmt: skip
def test_what_code_shows(code, expected):
    assert found_in({"a.ts": code}) == expected


def test_constants_come_from_the_skills_own_modules():
    files = {
        "a.mjs": "import {API} from './b.js'; fetch(API)",
        "b.ts": "export const API = 'https://a.test'",
    }
    assert found_in(files) == "network a.test"
