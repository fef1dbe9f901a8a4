/* What the checking build says of each mistake that C++ cannot refuse. */
#define RIFFLE_CHECK

#include <sys/wait.h>

#include "fixture.hpp"

/* Says which line the message must name, and then makes the mistake on it. */
#define MISTAKE(statement)                                                                         \
    (static_cast<void>(std::fprintf(stderr, "%s:%d: \n", __FILE__, __LINE__)),                     \
     static_cast<void>(statement))

namespace {

std::string errors_of(void (*make)()) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        riffle::heap heap("max_heap=16m", riffle::destructors::manual);
        const riffle::attachment here(heap);
        make();
        _exit(0);
    }
    close(ends[1]);
    std::string text;
    for (char byte = 0; read(ends[0], &byte, 1) == 1;) {
        text += byte;
    }
    close(ends[0]);
    waitpid(child, nullptr, 0);
    return text;
}

void expect(void (*make)(), const char *advice) {
    const std::string text = errors_of(make);
    const size_t end = text.find('\n');
    if (text.find(text.substr(0, end), end) == std::string::npos ||
        text.find(advice) == std::string::npos) {
        fail_msg("expected \"%s\" at the line, in: %s", advice, text.c_str());
    }
}

struct forgetful {
    riffle::member<item> listed, omitted;
    RIFFLE_FIELDS(listed);
};

void each_mistake_is_stopped_at_its_line(void **) {
    expect([] { MISTAKE(riffle::make<forgetful>()->omitted = item_new(1)); },
           "RIFFLE_FIELDS omits");
    expect([] { MISTAKE(std::make_shared<item>()->next = item_new(1)); }, "use a riffle::root");
    expect(
        [] {
            MISTAKE(riffle::make<riffle::member<long>>(nullptr)->operator=(
                &riffle::make<std::array<long, 2>>()->at(1)));
        },
        "call riffle_fix");
}

void a_correct_program_passes(void **) {
    const std::string text = errors_of([] {
        riffle::vector<item> items{item_new(2), item_new(1)};
        std::sort(items.begin(), items.end(), [](item *a, item *b) { return a->value < b->value; });
        auto *seen = riffle::make<riffle::weak<item>>(items[0]);
        *seen = items[1];
        riffle::map<int, item> numbered;
        numbered.put(1, *seen);
        static_cast<void>(
            std::fprintf(stderr, "%ld %s", numbered.get(1)->value, riffle::string("fine").c_str()));
    });
    assert_string_equal(text.c_str(), "2 fine");
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(each_mistake_is_stopped_at_its_line),
        cmocka_unit_test(a_correct_program_passes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
