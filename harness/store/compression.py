"""Compresses a trial's record. A short one is mostly the names of its fields, so zlib is told of those beforehand."""

import zlib

# Stored records refer to this text, so it can never change. It need not keep up with the fields.
_USUAL = (
    rb'{"trial":{"cell":{"index":0,"axes":{"skill":"","case":"","model":"","host":"embedded","header":"located",'
    rb'"location":"project","side":"new"},"snapshot":"","known_failure":false,"held_out":false,"trigger":null,'
    rb'"header_template":null,"renamed_to":"","mutant":null},"number":1,"seed":1,"fixture":null,"follows":null,'
    rb'"reuses":null,"fair_sample":true,"live_from":null,"timeout":null},"outcome":"pass","cause":"","detail":"",'
    rb'"recourse":"none","checks":[{"label":"","held":true,"expected":"","actual":"","evidence":"","weight":1.0,'
    rb'"judged":false,"judge_version":"","judge_disagreed":null,"needs_skill":true}],"trace":{"steps":[{"agent":"",'
    rb'"kind":"message","role":"system","text":""},{"agent":"","kind":"message","role":"user","text":""},{"agent":"",'
    rb'"kind":"tool","name":"Bash","arguments":{"command":""},"output":"","failed":false,"exit_code":null,'
    rb'"timed_out":false,"exceeded":null,"rejected":null},{"agent":"","kind":"skill","name":"","via":"tool"},'
    rb'{"agent":"","kind":"message","role":"assistant","text":""}],"answer":"","ending":"skill-loaded","turns":1,'
    rb'"seconds":0.0,"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"cost":0.0},"shared_turns":0,'
    rb'"shared_usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"cost":0.0},"model_version":"",'
    rb'"unavailable":[],"only_tools":null,"observed":"files","file_events":[{"kind":"run","file":"skill/scripts/",'
    rb'"step":0,"sequence":0,"by":"agent","certain":true,"exit_code":0,"failed":false}],"refusals":[],'
    rb'"interrupted":false,"stray_call":"none","mock_calls":[],"user_replies":[],"events":null},"judge_usage":{'
    rb'"input_tokens":0,"output_tokens":0,"cached_tokens":0,"cost":0.0},"date":"","sandbox":"namespaces",'
    rb'"host_version":"","trigger":true,"skill_loaded":true,"script_skipped":false,"files_used":[],"scripts_run":[],'
    rb'"scripts_failed":[],"inputs":{"prompt":"","skill_files":""},"computed":{},"outputs":{"started_ns":100000000000,'
    rb'"top":"/trial","changes":[],"edited":[],"gaps":{}},"blanked":[],"judgements":[],"replies":[{"request":"",'
    rb'"response":"{\"id\": \"chatcmpl-\", \"object\": \"chat.completion\", \"created\": 0, \"model\": \"\", '
    rb"\"choices\": [{\"index\": 0, \"message\": {\"role\": \"assistant\", \"content\": null, \"tool_calls\": [{"
    rb"\"id\": \"call_\", \"type\": \"function\", \"function\": {\"name\": \"\", \"arguments\": \"\"}}]}, "
    rb"\"finish_reason\": \"tool_calls\"}], \"usage\": {\"prompt_tokens\": 0, \"completion_tokens\": 0, "
    rb'\"total_tokens\": 0}}","content_type":"application/json","seconds":0.0,"quoted":[]}],"regraded_from":null}'
)


def compress(text: str) -> bytes:
    packer = zlib.compressobj(4, zdict=_USUAL)
    return packer.compress(text.encode()) + packer.flush()


def decompress(stored: bytes) -> bytes:
    """Unpacks a record, also one of format 1, which is plain zlib."""
    return zlib.decompressobj(zdict=_USUAL).decompress(stored)
