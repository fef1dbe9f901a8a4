/* The mistakes that come naturally in C++, and what becomes of each. None may be silent.
 *
 *   REFUSED     does not compile, and the error has these words. refusals.py checks those rows.
 *   STOPPED     is stopped by the checking build, which names the row's line and says these words.
 *   STOPPED_IN  the same, but the code that is stopped is not the row's: it is in a library, an
 *               operator or a function that the compiler writes. The message says where.
 *   WARNED      runs, with a warning.
 *   WORKS       is no mistake, and gives true. */
#define RIFFLE_CHECK

#include <future>
#include <list>
#include <map>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unordered_map>

#include "fixture.hpp"

namespace {

/* A compiler complains once of each type, so each row has its own `entry`, `node` and `with`. */
template <int row> struct entry_of { std::string body = "body"; };
template <int row> struct node_of {
    riffle::member<node_of> next;
    RIFFLE_FIELDS(next);
};
template <int row> struct classes {
    using entry = entry_of<row>;
    using node = node_of<row>;
    template <class Field> struct with {
        Field field;
        RIFFLE_FIELDS(field);
    };
    template <class Field> struct omitting {
        riffle::member<node> listed;
        Field field;
        RIFFLE_FIELDS(listed);
    };
};

struct forgetful {
    riffle::member<item> next;
};
struct left : item {};
struct right : item {};
struct twice : left, right {};
struct alignas(512) too_aligned {};
struct dynamic {
    RIFFLE_CONSERVATIVE_WORD word;
    RIFFLE_FIELDS(word);
};

struct cursor {
    const char *at = text;
    char text[8] = "";
    RIFFLE_NEVER_MOVES(cursor);
};
struct complaint {
    riffle::string text;
};

struct spouse {
    ~spouse() { riffle_keep_alive(other->name.data()); }
    std::string name;
    riffle::member<spouse> other;
    RIFFLE_FIELDS(other);
};
struct chain {
    std::vector<riffle::root<chain>> rest;
};

riffle::heap *heap;

/* Destroys what `make` leaves behind. */
template <class Make> bool made_and_destroyed(Make make) {
    attached(*heap, make);
    heap->collect();
    return heap->run_destructors() > 0;
}

struct row {
    int line;
    enum { stopped, stopped_in, warned, works } outcome;
    const char *words;
    bool (*run)();
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ROW(outcome, words, ...)                                                                   \
    {__LINE__, row::outcome, words, [] {                                                           \
         using own = classes<__COUNTER__>;                                                         \
         using entry [[maybe_unused]] = own::entry;                                                \
         using node [[maybe_unused]] = own::node;                                                  \
         __VA_ARGS__;                                                                              \
         return true;                                                                              \
     }},
#define STOPPED(words, ...) ROW(stopped, words, __VA_ARGS__)
#define STOPPED_IN(words, ...) ROW(stopped_in, words, __VA_ARGS__)
#define WARNED(words, ...) ROW(warned, words, __VA_ARGS__)
#define WORKS(...) ROW(works, "", __VA_ARGS__)
#ifdef TRY_REFUSED
#define REFUSED(words, ...) ROW(works, words, __VA_ARGS__)
#else
#define REFUSED(words, ...)
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

using riffle::local;
using riffle::make;
using riffle::member;
using riffle::root;
using riffle::weak;

#define OUTSIDE "use a riffle::root there"
#define OMITTED "RIFFLE_FIELDS omits"
#define OFF_STACK "is not on the stack"

/* clang-format off */
constexpr row table[] = {
/* A raw pointer, where a destructor is at stake. */
REFUSED("Write `auto`", entry *e = make<entry>(); (void)e)
REFUSED("Write `auto`", riffle::map<int, entry> all; const entry *e = all.get(1); (void)e)
REFUSED("Write `auto`", using T = own::with<riffle::vector<entry>>; T *t = make<T>(); (void)t)
REFUSED("Write `auto`", member<entry> m; entry *e = m.exchange(nullptr); (void)e)
REFUSED("Write `auto`", member<entry> m; entry *e = std::exchange(m, nullptr); (void)e)
REFUSED("Write `auto`", entry *e = [] { return root<entry>(); }(); (void)e)
REFUSED("Write `auto`", weak<entry> w; entry *e = w.get(); (void)e)
REFUSED("pointer.lock()", weak<entry> w; entry *e = w; (void)e)
REFUSED("pointer.lock()", riffle::weak_root<entry> w; entry *e = w; (void)e)
REFUSED("return a riffle::local", []() -> entry * { return make<entry>(); }())
WORKS(auto *n = make<node>(); node *m = make<node>(n); return m->next == n)
WORKS(riffle::map<int, node> all; node *n = all.put_if_absent(1, make<node>()); return n != nullptr)
WORKS(auto e = make<entry>(); entry *raw = e; return raw->body == "body")
WORKS(riffle::map<int, entry> all; return !all.get(1) && all.get(1) == nullptr)
WORKS(using T = own::with<member<entry>>; return make<T>(make<entry>())->field->body == "body")

/* A list of fields that is wrong. */
REFUSED("A raw pointer lives only in locals", make<own::with<node *>>())
REFUSED("so does a riffle::local", make<own::with<local<node>>>())
REFUSED("a listed field must be", make<own::with<root<node>>>())
REFUSED("use riffle::vector", make<own::with<std::vector<node *>>>())
REFUSED("may be null, or separate fields", make<own::with<std::optional<node>>>())
REFUSED("may be null, or separate fields", make<own::with<std::variant<int, member<node>>>>())
REFUSED("may be null, or separate fields", make<own::with<std::pair<int, std::optional<node>>>>())
REFUSED("make that base virtual", make<twice>())
REFUSED("at most 256", make<too_aligned>())
STOPPED(OMITTED, make<forgetful>()->next = item_new(1))
STOPPED(OMITTED, make<own::omitting<member<node>>>()->field = make<node>())
STOPPED(OMITTED, make<own::omitting<weak<node>>>()->field = make<node>())
STOPPED(OMITTED, make<own::omitting<riffle::string>>()->field = "text")
STOPPED(OMITTED, make<own::omitting<riffle::vector<node>>>()->field.push_back(make<node>()))
STOPPED_IN(OMITTED, make<own::omitting<riffle::deque<node>>>()->field.push_back(make<node>()))
STOPPED(OMITTED, make<own::omitting<riffle::sorted_map<int, node>>>()->field.emplace(1, nullptr))
STOPPED_IN(OMITTED, make<own::omitting<riffle::map<int, node>>>())
STOPPED(OFF_STACK, make<own::omitting<local<node>>>()->field = make<node>())
STOPPED("call riffle_fix", *make<member<long>>() = &make<std::array<long, 2>>()->at(1))

/* Malloc memory. */
REFUSED("Use riffle::make", (void)new node)
REFUSED("Use riffle::make", (void)new node[2])
REFUSED("Use riffle::make", (void)std::make_unique<node>())
REFUSED("Use riffle::make", (void)new local<node>())
REFUSED("Use riffle::make", (void)std::make_unique<riffle::vector<node>>())
REFUSED("lives only on a stack", make<local<node>>())
REFUSED("a standard container", std::vector<member<node>> all)
REFUSED("a standard container", std::vector<local<entry>> all)
REFUSED("a standard container", std::list<weak<node>> all)
REFUSED("a standard container", std::vector<riffle::string> all)
REFUSED("a standard container", std::vector<riffle::vector<node>> all)
REFUSED("a standard container", std::map<int, member<node>> all)
REFUSED("a standard container", std::map<riffle::string, riffle::deque<node>> all)
REFUSED("a standard container", std::unordered_map<riffle::string, int> all)
REFUSED("a standard container", std::priority_queue<member<node>> all)
REFUSED("Use riffle::value_vector", std::vector<node> all; all.emplace_back())
STOPPED(OUTSIDE, std::make_shared<node>()->next = make<node>())
STOPPED(OUTSIDE, std::map<int, node> all; all[1].next = make<node>())
STOPPED(OUTSIDE, std::make_unique<forgetful>()->next = item_new(1))
STOPPED_IN(OFF_STACK, std::promise<local<entry>> later; later.set_value(make<entry>()))
WORKS(std::vector<root<entry>> all{make<entry>()}; heap->collect(); return all[0]->body == "body")
WORKS(std::map<int, riffle::weak_root<node>> all; auto *n = make<node>(); all[1] = n; return all[1] == n)

/* Globals. */
STOPPED(OUTSIDE, static member<node> global; global = make<node>())
STOPPED("riffle::weak_root", static weak<node> global; global = make<node>())
STOPPED(OFF_STACK, static local<entry> global = make<entry>().get())
STOPPED(OFF_STACK, static local<entry> global; global = make<entry>())
STOPPED(OUTSIDE, static const riffle::string global = "text"; (void)global)
STOPPED(OUTSIDE, static riffle::vector<node> global; global.push_back(make<node>()))
STOPPED(OUTSIDE, static riffle::value_vector<int> global; global.push_back(1))
STOPPED(OUTSIDE, static riffle::deque<node> global; global.push_front(make<node>()))
STOPPED(OUTSIDE, static riffle::sorted_map<int, node> global; global.emplace(1, make<node>()))
STOPPED(OUTSIDE, static riffle::map<int, node> global)
STOPPED_IN(OFF_STACK, static auto global = make<entry>())

/* Lambdas and exceptions. */
STOPPED_IN(OFF_STACK, auto e = make<entry>(); std::function<void()> later = [e] { e->body.clear(); })
STOPPED_IN(OFF_STACK, std::thread([e = make<entry>()] { e->body.clear(); }).join())
STOPPED_IN(OUTSIDE, std::function<bool()> later = [m = member(make<node>())] { return !m; })
STOPPED_IN(OUTSIDE, std::function<bool()> later = [s = riffle::string("a")] { return s.empty(); })
STOPPED_IN("riffle::weak_root", std::function<bool()> later = [w = weak<node>(make<node>())] { return !w; })
STOPPED_IN(OFF_STACK, throw make<entry>())
STOPPED(OUTSIDE, throw complaint{"text"})
WORKS(return [e = make<entry>()] { heap->collect(); return e->body == "body"; }())
WORKS(try { throw root(make<entry>()); } catch (const root<entry> &e) { return e->body == "body"; })

/* Elements and keys that Riffle's containers cannot hold. */
REFUSED("must be trivially destructible", riffle::value_vector<entry>().reserve(1))
REFUSED("free to move", riffle::value_vector<cursor>().reserve(1))
REFUSED("barriers of its C", riffle::value_vector<std::pair<int, dynamic>>().reserve(1))
REFUSED("a raw pointer lives only in locals", riffle::value_vector<node *>().reserve(1))
REFUSED("may be null, or separate fields", riffle::value_vector<std::optional<node>>().reserve(1))
REFUSED("cannot be a pointer", riffle::sorted_map<node *, node>()[nullptr])
REFUSED("a key is a string", riffle::map<node *, node>())

/* Destructors. */
STOPPED_IN("has died too", made_and_destroyed([] { auto a = make<spouse>(); (a->other = make<spouse>())->other = a; }))
WARNED("one link for each collection", made_and_destroyed([] { make<chain>()->rest.emplace_back(make<chain>()); }))
WORKS(return made_and_destroyed([] { make<std::vector<root<item>>>()->emplace_back(item_new(1)); }))

/* Algorithms that would borrow malloc memory. */
WORKS(riffle::value_vector<item> all{{2, item_new(2)}, {1, item_new(1)}};
      std::stable_sort(all.begin(), all.end(), [](auto &a, auto &b) { return a.value < b.value; });
      return all[0].next->value == 1)
};
/* clang-format on */

struct child {
    pid_t id;
    int errors;
};

child row_start(const row &one) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const pid_t id = fork();
    if (id == 0) {
        dup2(ends[1], STDERR_FILENO);
        prctl(PR_SET_DUMPABLE, 0);
        riffle::heap own("max_heap=16m", riffle::destructors::manual);
        heap = &own;
        const riffle::attachment here(own);
        _exit(one.run() ? 0 : 1);
    }
    close(ends[1]);
    return {id, ends[0]};
}

bool row_finish(const row &one, child running) {
    std::string text;
    for (char byte = 0; read(running.errors, &byte, 1) == 1;) {
        text += byte;
    }
    close(running.errors);
    int status = 0;
    waitpid(running.id, &status, 0);
    const auto says = [&](const std::string &words) {
        return text.find(words) != std::string::npos;
    };
    const bool aborted = WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
    const bool right =
        says(one.words) && (one.outcome > row::stopped_in ? status == 0 : aborted) &&
        (one.outcome != row::works || text.empty()) &&
        (one.outcome != row::stopped || says(__FILE__ ":" + std::to_string(one.line) + ":"));
    if (!right) {
        print_error("line %d ended with the status %#x, and said: %s\n", one.line, status,
                    text.c_str());
    }
    return right;
}

/* They run at once, because the check waits a second before it believes that a field is unlisted.
 */
void each_mistake_has_its_outcome(void **) {
    std::vector<child> children;
    for (const row &one : table) {
        children.push_back(row_start(one));
    }
    size_t right = 0;
    for (size_t i = 0; i < children.size(); i++) {
        right += row_finish(table[i], children[i]) ? 1U : 0U;
    }
    assert_int_equal(right, std::size(table));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {cmocka_unit_test(each_mistake_has_its_outcome)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
