#!/bin/bash
# The installed library on another C library, which has no cmocka. CC compiles for it, KIT is the
# folder of a libck.a, and LOADER, if set, is the command that starts a program on it.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

read -ra loader <<<"${LOADER:-}"
install_riffle
read -ra static_flags <<<"-L$KIT $(pkg-config --cflags --libs riffle-static)"

for host in forking straggling; do
    "$cc" -O2 -D_GNU_SOURCE "$here/hosts/$host.c" "${flags[@]}" -o shared
    "${loader[@]}" ./shared
    "$cc" -O2 -D_GNU_SOURCE -static "$here/hosts/$host.c" "${static_flags[@]}" -o static
    ./static
done

# The same program, with its inline code, as a plugin of a host that knows nothing of Riffle.
"$cc" -O2 -D_GNU_SOURCE -shared -fPIC -Dmain=plugin_main "$here/hosts/straggling.c" "${flags[@]}" \
    -o plugin.so
"$cc" "$here/hosts/loading.c" -pthread -ldl -o loading
"${loader[@]}" ./loading ./plugin.so

"$cc" -O2 -D_GNU_SOURCE "$source"/examples/scheme/*.c "${flags[@]}" -o scheme
printf '#!/bin/sh\nexec %s "%s" "$@"\n' "${loader[*]}" "$work/scheme" >run-scheme
chmod +x run-scheme
"$source/tests/examples/scheme.sh" ./run-scheme
