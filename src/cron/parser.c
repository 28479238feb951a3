/*
 * parser.c
 *	  Reads the fields of a cron expression.
 *
 *		field	= ["+"] item {"," item}						"+" only in the day of the week
 *		item	= ("*" | value ["-" value]) ["/" number]
 *				| "?"										in both day fields
 *				| "L" ["-" number] | "LW" | value "W"		in the day of the month
 *				| value "L" | value "#" number				in the day of the week
 *		value	= number | name
 *
 * A name is an English month or day, or at least three letters of its start, in any case.
 *
 * What can be read in two ways is read as crontab would, and noted.  A new schedule is refused for
 * it, but one that is stored keeps its times.
 */
#include "postgres.h"

#include "cron/fields.h"

#define MIN_NAME_LENGTH 3
#define MAX_NUMBER 1000000
#define SUNDAY_AT_END 7
#define JOINERS ",-/#"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

typedef struct FieldRules
{
	const char *name;
	const char *unit; /* of an interval */
	int least;
	int most;
	const char *const *value_names; /* from the least value on, and then NULL */
	const char *hint;
} FieldRules;

typedef struct Parser
{
	CronFields *result;
	Field field;
	const FieldRules *rules;
	const char *text; /* of this field */
	const char *at;
	Dialect dialect;
	bool is_foreign; /* the dialect would refuse it */
} Parser;

static const char *const month_names[] = {"january",  "february", "march",	"april",	 "may",
										  "june",	  "july",	  "august", "september", "october",
										  "november", "december", NULL};
static const char *const day_names[] = {"sunday",	"monday", "tuesday",  "wednesday",
										"thursday", "friday", "saturday", NULL};

static const FieldRules field_rules[FIELD_COUNT] = {
	{"second", "seconds", 0, 59, NULL,
	 "Of six fields, the first is the second. Use 0 to 59, as in 0, 0,30, 10-20 or */15."},
	{"minute", "minutes", 0, 59, NULL, "Use 0 to 59, as in 0, 0,30, 10-20 or */15."},
	{"hour", "hours", 0, 23, NULL, "Use 0 to 23, as in 0, 6,18, 9-17 or */2."},
	{"day-of-month", "days", 1, 31, NULL, "Use 1 to 31, as in 1,15, 1-7, */2, L, L-3, 15W or LW."},
	{"month", "months", 1, 12, month_names,
	 "Use 1 to 12 or JAN to DEC, as in 1,7, JUN-AUG or */3."},
	{"day-of-week", "days", 0, SUNDAY_AT_END, day_names,
	 "Use 0 to 7 or SUN to SAT, as in MON-FRI, SAT,SUN, 5L or MON#2. Sunday is 0 or 7."},
};

static const char *const shorthands[][2] = {
	{"@hourly", "0 * * * *"},	{"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
	{"@weekly", "0 0 * * 0"},	{"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
	{"@annually", "0 0 1 1 *"},
};

static _Noreturn void
fail_with_hint(const Parser *parser, const char *cause, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s field \"%s\" in cron expression: %s", parser->rules->name,
				   parser->text, cause),
			errhint("%s", hint));
}

static _Noreturn void
fail(const Parser *parser, const char *cause)
{
	fail_with_hint(parser, cause, parser->rules->hint);
}

static _Noreturn void
fail_unexpected(const Parser *parser)
{
	if (*parser->at == '\0')
		fail(parser, "it ends too soon");
	fail(parser, psprintf("\"%s\" is not expected there", parser->at));
}

static void
note_ambiguity(const Parser *parser, const char *cause, const char *hint)
{
	if (parser->result->ambiguity.message == NULL)
		parser->result->ambiguity =
			(Ambiguity){psprintf("%s field \"%s\" in cron expression is ambiguous: %s",
								 parser->rules->name, parser->text, cause),
						hint};
}

static bool
take(Parser *parser, char upper)
{
	if (pg_ascii_toupper(*parser->at) != (unsigned char) upper)
		return false;
	parser->at++;
	return true;
}

static void
add(uint64 *set, int value)
{
	*set |= UINT64CONST(1) << value;
}

static int
parse_number(Parser *parser, const char *what, int least, int most)
{
	int length = (int) strspn(parser->at, "0123456789");
	long number;

	if (length == 0)
		fail_unexpected(parser);
	number = strtol(parser->at, NULL, 10);
	if (number < least || number > most)
		fail(parser, psprintf("%s%.*s is out of range", what, length, parser->at));
	parser->at += length;
	return (int) number;
}

static int
parse_value(Parser *parser)
{
	const FieldRules *rules = parser->rules;
	int length = (int) strspn(parser->at, LETTERS);
	int name_length = length;

	if (length == 0 || rules->value_names == NULL)
	{
		int number = parse_number(parser, "", rules->least, rules->most);

		if (parser->dialect != DIALECT_QUARTZ)
			return number;
		parser->is_foreign |= number == 0;
		return Max(number - 1, 0);
	}

	/* As in "FRIL".  No start of a day's name ends in that letter. */
	if (parser->field == FIELD_WEEKDAY && pg_ascii_toupper(parser->at[length - 1]) == 'L')
		name_length--;
	for (int i = 0; name_length >= MIN_NAME_LENGTH && rules->value_names[i] != NULL; i++)
		if (pg_strncasecmp(parser->at, rules->value_names[i], name_length) == 0)
		{
			parser->at += name_length;
			return rules->least + i;
		}
	fail(parser, psprintf("\"%.*s\" is not a known name", length, parser->at));
}

/* How many different values the field has. */
static int
cycle_length(const Parser *parser)
{
	return parser->field == FIELD_WEEKDAY ? DAYS_IN_WEEK
										  : parser->rules->most - parser->rules->least + 1;
}

/* Past the end of the field, it goes on from the start. */
static uint64
range_of(const Parser *parser, int first, int last, int step)
{
	int least = parser->rules->least;
	uint64 set = 0;

	for (int value = first; value <= last; value += step)
		add(&set, least + (value - least) % cycle_length(parser));
	return set;
}

static char *
spell_weekdays(uint64 set)
{
	return fields_spell_weekdays(&(CronSets){.values[FIELD_WEEKDAY] = set});
}

static int
parse_step(Parser *parser)
{
	int step = take(parser, '/') ? parse_number(parser, "step ", 1, MAX_NUMBER) : 1;

	if (step > cycle_length(parser))
		note_ambiguity(parser, "the step is longer than the field, so only the first value matches",
					   psprintf("For that period, write \"@every %d %s\". Otherwise leave the step "
								"out.",
								step, parser->rules->unit));
	return step;
}

static void
add_range(Parser *parser, int first, int last, int step)
{
	parser->result->sets.values[parser->field] |= range_of(parser, first, last, step);
}

/* Some dialects wrap around, some swap the ends, and some match nothing. */
static _Noreturn void
fail_backward(Parser *parser, int first, int last)
{
	const FieldRules *rules = parser->rules;
	int step = parse_step(parser);
	uint64 set = range_of(parser, first, last + cycle_length(parser), step);
	char *list = "";

	if (parser->field == FIELD_WEEKDAY)
		list = spell_weekdays(set);
	else if (step == 1)
		list = psprintf("%d-%d,%d-%d", first, rules->most, rules->least, last);
	else
		for (int value = rules->least; value <= rules->most; value++)
			if (fields_set_has(set, value))
				list = psprintf("%s%s%d", list, *list != '\0' ? "," : "", value);
	fail_with_hint(parser, "the range runs backward", psprintf("To wrap around, write %s.", list));
}

/* Sunday can stand at either end, by either of its numbers. */
static void
parse_range(Parser *parser, int first)
{
	int last = parse_value(parser);

	if (parser->field == FIELD_WEEKDAY && last == 0 && first > 0)
		last = SUNDAY_AT_END;
	else if (parser->field == FIELD_WEEKDAY && first == SUNDAY_AT_END && last < first)
		first = 0;

	if (last < first && parser->dialect != DIALECT_QUARTZ)
		fail_backward(parser, first, last);
	add_range(parser, first, last < first ? last + DAYS_IN_WEEK : last, parse_step(parser));
}

/* A value with a step.  Dialects differ on the week's end, and Quartz ignores a name's step. */
static void
parse_open_range(Parser *parser, int first)
{
	bool is_named = strchr(LETTERS, parser->at[-1]) != NULL;
	int step = parse_step(parser);
	uint64 to_saturday;
	uint64 to_sunday;

	add_range(parser, first, parser->rules->most - (parser->dialect == DIALECT_QUARTZ), step);
	if (parser->field != FIELD_WEEKDAY)
		return;
	to_saturday = range_of(parser, first % DAYS_IN_WEEK, SUNDAY_AT_END - 1, step);
	to_sunday = range_of(parser, first, SUNDAY_AT_END, step);
	if (to_saturday != to_sunday)
		note_ambiguity(parser,
					   psprintf("it can mean %s or %s", spell_weekdays(to_saturday),
								spell_weekdays(to_sunday)),
					   psprintf("List the days, as %s or as %s. To skip weeks, use @every.",
								spell_weekdays(to_saturday), spell_weekdays(to_sunday)));
	else if (is_named)
		note_ambiguity(
			parser,
			psprintf("it can mean %s, or one day in several weeks", spell_weekdays(to_sunday)),
			psprintf("List the days, as %s. To skip weeks, use @every.",
					 spell_weekdays(to_sunday)));
}

/* What follows an "L" in the day of the month. */
static void
parse_last_day(Parser *parser)
{
	CronSets *sets = &parser->result->sets;

	if (take(parser, 'W'))
		add(&sets->nearest_workdays, 0);
	else
		add(&sets->days_before_last,
			take(parser, '-') ? parse_number(parser, "offset ", 0, parser->rules->most - 1) : 0);
}

/* What follows a value. */
static void
parse_after_value(Parser *parser, int value)
{
	CronSets *sets = &parser->result->sets;

	if (parser->field == FIELD_DAY && take(parser, 'W'))
		add(&sets->nearest_workdays, value);
	else if (parser->field == FIELD_WEEKDAY && take(parser, 'L'))
		add(&sets->last_weekdays, value % DAYS_IN_WEEK);
	else if (parser->field == FIELD_WEEKDAY && take(parser, '#'))
		add(&sets->nth_weekdays[parse_number(parser, "#", 1, MAX_WEEKS_IN_MONTH) - 1],
			value % DAYS_IN_WEEK);
	else if (take(parser, '-'))
		parse_range(parser, value);
	else if (*parser->at == '/')
		parse_open_range(parser, value);
	else
		add_range(parser, value, value, 1);
}

static void
parse_item(Parser *parser)
{
	bool is_a_day = parser->field == FIELD_DAY || parser->field == FIELD_WEEKDAY;

	if (take(parser, '*') || (is_a_day && take(parser, '?')))
		add_range(parser, parser->rules->least + (parser->dialect == DIALECT_SPRING),
				  parser->rules->most - (parser->dialect == DIALECT_QUARTZ), parse_step(parser));
	else if (parser->field == FIELD_DAY && take(parser, 'L'))
		parse_last_day(parser);
	else
		parse_after_value(parser, parse_value(parser));
}

static Parser
start_field(CronFields *result, Field field, const char *text)
{
	return (Parser){
		.result = result, .field = field, .rules = &field_rules[field], .text = text, .at = text};
}

static void
parse_field(Parser *parser)
{
	if (parser->field == FIELD_WEEKDAY && take(parser, '+'))
		parser->result->either_day = false;
	do
		parse_item(parser);
	while (take(parser, ','));
	if (*parser->at != '\0')
		fail_unexpected(parser);
}

bool
fields_parse_weekdays(const char *text, Dialect dialect, CronSets *sets)
{
	CronFields result = {0};
	Parser parser = start_field(&result, FIELD_WEEKDAY, text);

	parser.dialect = dialect;
	parse_field(&parser);
	*sets = result.sets;
	return !parser.is_foreign;
}

static size_t
plain_word_length(const char *word)
{
	return strcspn(word, CRON_SPACES);
}

/* A word that goes on past the spaces beside a comma or the like, as in "9, 17". */
static size_t
loose_word_length(const char *word)
{
	const char *end = word + plain_word_length(word);
	const char *next;

	while (*(next = end + strspn(end, CRON_SPACES)) != '\0' &&
		   (strchr(JOINERS, end[-1]) != NULL || strchr(JOINERS, *next) != NULL))
		end = next + plain_word_length(next);
	return end - word;
}

/* Gives how many words there are, and copies of the first FIELD_COUNT. */
static int
split(const char *expression, size_t (*word_length)(const char *), const char **words)
{
	int count = 0;

	for (const char *at = expression; *(at += strspn(at, CRON_SPACES)) != '\0'; count++)
	{
		size_t length = word_length(at);

		if (count < FIELD_COUNT)
			words[count] = pnstrdup(at, length);
		at += length;
	}
	return count;
}

static const char *
expand_shorthand(const char *expression, const char *word, int count)
{
	for (size_t i = 0; count == 1 && i < lengthof(shorthands); i++)
		if (pg_strcasecmp(word, shorthands[i][0]) == 0)
			return shorthands[i][1];
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cron expression \"%s\" is not a known shorthand", expression),
			errhint("Use @hourly, @daily, @weekly, @monthly or @yearly alone, or @every with an "
					"interval."));
}

/* Text that is pasted from a page can hold spaces, dashes and stars that only look right. */
static void
check_characters(const char *expression)
{
	for (const char *at = expression; *at != '\0'; at++)
		if (IS_HIGHBIT_SET(*at))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cron expression has a character that is not ASCII after \"%.*s\"",
						   (int) (at - expression), expression),
					errhint("Type it anew, with plain spaces and hyphens, and English names."));
	if (strchr(expression, '=') != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cron expression \"%s\" sets a variable", expression),
				errhint("Give the fields alone, and the time zone in the argument timezone."));
}

/*
 * A space inside a field would shift the fields after it, and another would get the blame.  It is
 * not simply dropped, since "1, * * * * *" may as well have a comma too many.
 */
static void
check_spaces(const char *expression)
{
	const char *words[FIELD_COUNT];
	int count = split(expression, loose_word_length, words);

	if (count != FIELD_COUNT - 1 && count != FIELD_COUNT)
		return;
	for (int i = 0; i < count; i++)
		if (strpbrk(words[i], CRON_SPACES) != NULL)
		{
			Parser parser = start_field(NULL, FIELD_COUNT - count + i, words[i]);

			fail_with_hint(&parser, "it has a space inside",
						   "Spaces separate the fields, so write none in a list, range or step.");
		}
}

static void
check_count(const char *expression, int count)
{
	if (count != FIELD_COUNT - 1 && count != FIELD_COUNT)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cron expression \"%s\" has %d field%s, not five or six", expression, count,
				   count == 1 ? "" : "s"),
			errhint("Give the minute, hour, day of month, month and day of week, with spaces "
					"between them. The second may come first. There is no field for the year."));
}

static bool
starts_with_star(const char *text)
{
	return text[0] == '*' || text[0] == '?';
}

void
fields_parse(const char *expression, CronFields *fields)
{
	const char *words[FIELD_COUNT + 1] = {"0", "", "", "", "", "", ""}; /* the second is optional */
	const char **texts;
	int count;

	check_characters(expression);
	check_spaces(expression);
	count = split(expression, plain_word_length, words + 1);
	if (count > 0 && words[1][0] == '@')
		count = split(expand_shorthand(expression, words[1], count), plain_word_length, words + 1);
	check_count(expression, count);
	texts = count == FIELD_COUNT ? words + 1 : words;

	*fields = (CronFields){.either_day = !starts_with_star(texts[FIELD_DAY]) &&
										 !starts_with_star(texts[FIELD_WEEKDAY]),
						   .is_fixed_time = !starts_with_star(texts[FIELD_MINUTE]) &&
											!starts_with_star(texts[FIELD_HOUR])};
	for (int field = 0; field < FIELD_COUNT; field++)
	{
		Parser parser = start_field(fields, field, texts[field]);

		parse_field(&parser);
	}
	if (count == FIELD_COUNT && fields->ambiguity.message == NULL)
		fields->ambiguity = fields_compare_dialects(texts, fields);

	if (!fields_have_a_day(fields))
	{
		Parser parser = start_field(fields, FIELD_DAY, texts[FIELD_DAY]);

		fail_with_hint(&parser,
					   psprintf("no such day ever comes with month \"%s\" and day-of-week \"%s\"",
								texts[FIELD_MONTH], texts[FIELD_WEEKDAY]),
					   "Use a day that the month has. L is the last day of any month.");
	}
}

bool
fields_are_equal(const CronFields *a, const CronFields *b)
{
	return memcmp(&a->sets, &b->sets, sizeof(CronSets)) == 0 && a->either_day == b->either_day &&
		   a->is_fixed_time == b->is_fixed_time;
}
