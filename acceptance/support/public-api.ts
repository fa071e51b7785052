import ts from 'typescript';
import type { Project } from './project';

export interface Export {
  readonly name: string;
  /** Whether it exists at run time. */
  readonly isValue: boolean;
  readonly isDocumented: boolean;
  /** Its declaration without comments. A class or an interface lists its public members, inherited ones too. */
  readonly shape: string;
}

const printer = ts.createPrinter({ removeComments: true });

function print(node: ts.Node): string {
  const text = printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile());
  return text.replace(/^export (declare )?/, '');
}

function isOwnAndPublic(member: ts.Declaration): boolean {
  const name = ts.getNameOfDeclaration(member);
  return (
    member.getSourceFile().fileName.includes('/node_modules/spillway/dist/') &&
    !(ts.getCombinedModifierFlags(member) & ts.ModifierFlags.NonPublicAccessibilityModifier) &&
    !(name !== undefined && ts.isPrivateIdentifier(name))
  );
}

function shapeOf(declaration: ts.Declaration, checker: ts.TypeChecker): string {
  if (!ts.isClassDeclaration(declaration) && !ts.isInterfaceDeclaration(declaration))
    return print(declaration);
  const ofInstances = checker.getTypeAtLocation(declaration).getProperties();
  const members = new Set([
    ...declaration.members,
    ...ofInstances.flatMap((each) => each.declarations ?? []),
  ]);
  const lines = [...members].filter(isOwnAndPublic).map((member) => print(member).replace(/^/gm, '  '));
  return [print(declaration).split('\n', 1)[0], ...lines, '}'].join('\n');
}

/** What an entry point of the installed package exports, as a user's compiler sees it. */
export function exportsOf(project: Project, entryPoint: string): Export[] {
  const options = {
    module: ts.ModuleKind.NodeNext,
    types: ['node'],
    typeRoots: [project.path('node_modules/@types')],
  };
  const { resolvedModule } = ts.resolveModuleName(entryPoint, project.path('main.ts'), options, ts.sys);
  const file = resolvedModule!.resolvedFileName;
  const program = ts.createProgram([file], options);
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)!)!);

  return exported
    .map((alias) => {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      const isTypeOnly = alias.declarations!.some(ts.isTypeOnlyImportOrExportDeclaration);
      return {
        name: alias.name,
        isValue: Boolean(symbol.flags & ts.SymbolFlags.Value) && !isTypeOnly,
        isDocumented: symbol.getDocumentationComment(checker).length > 0,
        shape: symbol.declarations!.map((declaration) => shapeOf(declaration, checker)).join('\n'),
      };
    })
    .sort((a, b) => a.name.localeCompare(b.name, 'en'));
}
