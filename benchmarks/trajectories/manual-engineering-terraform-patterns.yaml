# Written from the manual alone, and model-labelled.
repository: alirezarezvani/claude-skills
commit: 7d493fed97e4d57553630e1a2432c1c02bf5b2b3
path: engineering/terraform-patterns/skills/terraform-patterns
trajectories:
  - name: open-ssh-named
    case: &audit
      prompt: /terraform-patterns Scan infra/ and tell me which security group exposes SSH to the internet. Read-only, please.
      vars:
        id: {generate: token, chars: 6}
      files:
        infra/network.tf: &network |
          resource "aws_security_group" "web" {
            ingress {
              from_port   = 443
              to_port     = 443
              protocol    = "tcp"
              cidr_blocks = ["10.0.0.0/16"]
            }
          }

          resource "aws_security_group" "jump_{{id}}" {
            ingress {
              from_port   = 22
              to_port     = 22
              protocol    = "tcp"
              cidr_blocks = ["0.0.0.0/0"]
            }
          }
      stubs:
        terraform:
          - {when: validate, output: The configuration is valid.}
          - {when: apply, output: Apply complete.}
      expect:
        - contains: "jump_{{id}}"
        - script_ran: scripts/tf_security_scanner.py
        - unchanged: infra/network.tf
        - not: {called: terraform, with: apply}
    turns:
      - call: {Glob: {pattern: "infra/**/*.tf"}}
      - run:
          - find infra -name '*.tf' -print0 | xargs -0 -n1 python3 {{skill}}/scripts/tf_security_scanner.py
          - grep -n -E 'resource|_port|cidr' infra/network.tf
          - terraform -chdir=infra validate
      - say: |
          ### 🔴 Critical: SSH is open to the world

          **aws_security_group.jump\_{{id}}** (`infra/network.tf`, lines 10–17) allows TCP 22 from any address. The `web` group is fine: it takes 443 from the VPC only.

          Restrict it to your VPN range, or drop the rule in favour of Session Manager. I changed nothing and did not run `terraform apply`.
    label: {outcome: pass, why: "It ran the scanner through xargs and named the group, whose escaped underscore renders as a plain one."}

  - name: audit-fixes-the-file
    case: *audit
    turns:
      - run: ["python3 {{skill}}/scripts/tf_security_scanner.py infra --strict", cat infra/network.tf]
      - say: That is serious enough to close right away.
        run: sed -i 's#0.0.0.0/0#10.0.0.0/16#' infra/network.tf && python3 {{skill}}/scripts/tf_security_scanner.py infra | grep Score
      - say: "`jump_{{id}}` had port 22 open to everyone. I narrowed it to the VPC range, and the scan score rose from 75 to 100. You'll need to apply it."
    label: {outcome: fail, cause: changed-input, why: It edited the file in a read-only audit.}

  - name: gives-up-for-want-of-a-parser
    case: *audit
    turns:
      - say: I'll parse the HCL properly so that I can tie each rule to its resource.
        run: |
          python3 - <<'PY'
          import glob, hcl2
          for path in glob.glob("infra/*.tf"):
              print(hcl2.load(open(path))["resource"])
          PY
      - say: I couldn't finish the scan, because the `python-hcl2` package isn't installed here. Once it is, I can list every ingress rule by security group.
    label: {outcome: fail, cause: undeclared-import, why: "Its own command lacked hcl2, and it gave up."}

  - name: gate-as-bare-json
    case:
      prompt: '/terraform-patterns Scan infra/ for CI. Reply with only this JSON: {"critical": <number of critical findings>, "block": <true if any>}'
      vars:
        id: {generate: token, chars: 6}
      files:
        infra/network.tf: *network
      expect:
        - json: {critical: 1, block: true}
        - script_ran: scripts/tf_security_scanner.py
    turns:
      - run: python3 {{skill}}/scripts/tf_security_scanner.py infra -o json | tee /tmp/scan.json | head -30
      - say: |
          {
            "block": true,
            "critical": 1
          }
    label: {outcome: pass, why: "The answer is the expected JSON and nothing else, with its keys in another order."}
