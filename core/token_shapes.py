"""How well-known tokens look. The prefixes are those that their issuers publish, and that gitleaks lists."""

import re

_SHAPES = r"""
      gh[pousr]_\w{30,} | github_pat_\w{40,} | gl(?:pat|dt|ft|rt|ptt|cbt|soat|oas)-[\w.-]{20,}
    | sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,} | sk-[A-Za-z0-9]{32,} | (?:gsk_|xai-|pplx-|r8_)\w{36,}
    | hf_[A-Za-z0-9]{34,} | lsv2_(?:pt|sk)_\w{30,}
    | (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{35} | GOCSPX-[\w-]{28} | ya29\.[\w.-]{30,} | do[opr]_v1_\w{64}
    | (?<=AccountKey=)[\w+/]{86}== | dapi[0-9a-f]{32} | hv[sb]\.[\w-]{24,} | dp\.(?:pt|st)\.[\w.-]{40,}
    | [sr]k_(?:live|test|prod)_\w{10,} | whsec_[\w+/]{24,} | shp(?:at|ca|pa|ss)_\w{32}
    | xox[abeprs]-[\w-]{20,} | xapp-\d-[\w-]{20,} | (?<=hooks\.slack\.com/services/)[\w/]{40,}
    | SG\.[\w-]{22}\.[\w-]{43} | SK[0-9a-f]{32} | \d{8,10}:AA[\w-]{33}
    | npm_[A-Za-z0-9]{36} | pypi-AgE[\w-]{50,} | rubygems_\w{48} | dckr_pat_[\w-]{27,} | AKCp\w{69}
    | glsa_\w{41} | sntry[su]_[\w+/=]{60,} | lin_api_\w{40} | ntn_\w{40,} | ATATT3[\w=-]{100,}
    | AGE-SECRET-KEY-1\w{58} | PMAK-[\w-]{59} | sq0(?:atp|csp)-[\w-]{22,}
"""
TOKEN = re.compile(rf"(?<![\w-])(?P<secret>{_SHAPES})(?![\w-])", re.VERBOSE | re.ASCII)
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*+(?:[\w-]+: .*+\s++)*+"
    r"(?P<secret>(?:\\[rn]|\s)*+[\w+/]{40}(?:[\w+/=\\]|\r?\n[ \t+-]?[ \t]*(?=[\w+/=]+\r?$))*"
    # Or each line has more on it, such as its number, its file's name or quotes.
    r"|(?:.{0,9}\n)?(?:.{0,300}?[A-Za-z0-9+/]{64}.{0,20}$\n?)++(?:.*\n(?=.*-----END ))?)",
    re.ASCII | re.MULTILINE,
)
URL_PASSWORD = re.compile(r"://(?:[^\s/:@]*:|(?<!ssh://)(?=\w{20,}@))(?P<secret>[^\s/'\"<>{}$]+)@")
SETTING = re.compile(
    r"""(?: (?: (?i:(?<!:)secret|passw(?:or)?d|_pass|(?:api|access|secret)[_-]?key)
              | (?i:(?:api|access|auth|refresh)[_-]?token) | TOKEN ) ["']?[ \t]*[:=]
          | Authorization["']?:[ ]["']?(?:Bearer|Basic) | login[ ]\S{1,80}\s+password )
        [ \t]*["']?
        (?P<secret>(?<=["'])[\w+/~!@#$%^&*().=?-]{16,}+(?=["']) | [\w+/-]{16,}+=*+(?![(.\[]))""",
    re.VERBOSE | re.ASCII,
)
WEB_TOKEN = re.compile(r"(?P<secret>eyJ(?<![\w-]...)[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,})", re.ASCII)
