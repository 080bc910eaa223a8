# Turns preprocessed UCC headers (cc -E -dD) into a C program that prints the value of every
# constant, the size of every type and the place of every field. The program also repeats each
# prototype, so that it compiles only against headers that agree with them.

/^# [0-9]+ "/ { ours = ($3 ~ /ucc\/api\//); next }
!ours { next }
/^#define UCC_[A-Z0-9_]+ [^"]/ { constants[$2]; next }
/^#/ { next }
{ text = text " " $0 }

function last_name(declaration) {
    if (match(declaration, /\(\*[a-z_]+\)/)) {
        return substr(declaration, RSTART + 2, RLENGTH - 3)
    }
    return match(declaration, /[a-z_0-9]+ *;$/) ? trim(substr(declaration, RSTART, RLENGTH - 1)) : ""
}

function trim(words) {
    gsub(/^[ \t]+|[ \t]+$/, "", words)
    return words
}

# fields[depth] lists the members of the struct or union that is open at that depth.
function close_struct(name,    members, n, i) {
    n = split(fields[depth--], members, " ")
    for (i = 1; i <= n; i++) {
        if (depth == 0) {
            body = body "FIELD(" tag ", " members[i] ");\n"
        } else {
            fields[depth] = fields[depth] " " (name == "" ? "" : name ".") members[i]
        }
    }
    if (depth > 0) {
        fields[depth] = fields[depth] " " name
    } else {
        body = body "TYPE(" (name == "" ? tag : name) ");\n"
    }
}

END {
    for (rest = text; match(rest, /UCC_[A-Z0-9_]+/); rest = substr(rest, RSTART + RLENGTH)) {
        constants[substr(rest, RSTART, RLENGTH)]
    }
    gsub(/static inline[^{]*[{][^}]*[}]/, "", text)
    gsub(/enum[^{;(]*[{][^}]*[}] *;/, "", text)
    gsub(/enum[^{;(]*[{][^}]*[}]/, "int ", text)
    gsub(/[{;]/, "&\n", text)

    n = split(text, lines, "\n")
    for (i = 1; i <= n; i++) {
        line = trim(lines[i])
        if (line ~ /[{]$/) {
            if (depth++ == 0) {
                match(line, /struct +[a-z_0-9]+/)
                tag = substr(line, RSTART, RLENGTH)
            }
            fields[depth] = ""
        } else if (line ~ /^[}]/) {
            close_struct(last_name(line))
        } else if (depth > 0) {
            fields[depth] = fields[depth] " " last_name(line)
        } else if (line ~ /^typedef/) {
            # A typedef of a bare struct is opaque, and has no size.
            opaque = (line ~ /struct [^*]*$/)
            body = body "TYPE(" last_name(line) (opaque ? " *" : "") ");\n"
        } else if (line ~ /\(/) {
            prototypes = prototypes line "\n"
        }
    }

    print "#include <ucc/api/ucc.h>"
    print "#define VALUE(c) printf(#c \" = %lld\\n\", (long long)(c))"
    print "#define TYPE(t) printf(#t \": %zu, aligned %zu\\n\", sizeof(t), _Alignof(t))"
    print "#define FIELD(t, f) printf(#t \".\" #f \": %zu at %zu\\n\", sizeof(((t *)0)->f), offsetof(t, f))"
    print prototypes "int main(void)\n{\n" body
    for (name in constants) {
        print "VALUE(" name ");"
    }
    print "}"
}
